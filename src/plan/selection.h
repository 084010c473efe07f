// Picks a unit's kernel and the layout of its results together, by cost.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "plan/axis_order.h"

namespace ridgeline {

struct Selection {
  const Kernel* kernel = nullptr;
  std::vector<AxisOrder> orders;  // For each output.
};

// A choice costs its own work, the conversions of inputs that it cannot take as they lie, and the
// conversion that a consumer would need of its results. Costs are in bytes moved, at a nominal size
// for every symbol, so that the choice never depends on a call's batch or threads.
class Selector {
 public:
  // The ways in which a value already lies in memory, the original first. None for a constant.
  using Placements = std::function<std::vector<const Strides*>(const Value&)>;

  Selector(const Graph& graph, std::vector<std::optional<AxisOrder>> wanted, Placements placements);

  Selection select(const Unit& unit) const;

 private:
  double nominal(const Dim& dim) const;
  double bytes_of(const Value& value) const;
  std::optional<AxisOrder> order_in_memory(const Value& value) const;
  std::vector<AxisOrder> orders_to_try(const Chain& chain, const Value& output,
                                       Layout layout) const;
  double input_cost(const Kernel& kernel, const Chain& chain) const;
  double output_cost(const Kernel& kernel, const Chain& chain, const Value& output,
                     const AxisOrder& order) const;

  std::vector<std::optional<AxisOrder>> wanted_;
  Placements placements_;
  Bindings nominal_;
};

}  // namespace ridgeline
