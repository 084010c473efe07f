#include "plan/axis_order.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

#include "ops/movement.h"

namespace ridgeline {
namespace {

AxisOrder row_major(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::optional<AxisOrder> wanted_through_view(const Node& node, std::optional<AxisOrder> wanted) {
  const int rank = node.inputs[0]->rank();
  if (node.is(ops::kReshape)) return row_major(rank);
  if (!wanted || std::ssize(*wanted) != rank) return std::nullopt;
  if (node.is(ops::kTranspose)) {
    const Sizes& perm = node.attributes.integers("perm");
    for (int64_t& axis : *wanted) axis = perm[axis];
  }
  return wanted;
}

}  // namespace

std::optional<AxisOrder> order_of(Layout layout, int rank) {
  if (layout != Layout::kRowMajor && layout != Layout::kChannelsLast) return std::nullopt;
  AxisOrder order = row_major(rank);
  if (layout == Layout::kChannelsLast && rank > 2) {
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  }
  return order;
}

AxisOrder order_of(const Sizes& steps) {
  AxisOrder order = row_major(static_cast<int>(steps.size()));
  std::ranges::sort(order, {},
                    [&](int64_t axis) { return std::pair(-std::abs(steps[axis]), axis); });
  return order;
}

bool satisfies(const Shape& shape, const Strides& strides, Layout layout) {
  if (layout == Layout::kRows) {
    return shape.empty() || shape.back() == 1 || strides.steps.back() == 1;
  }
  const std::optional<AxisOrder> order = order_of(layout, static_cast<int>(shape.size()));
  if (!order) return true;
  const Shape dense = ops::dense_strides(shape, *order).steps;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides.steps[axis] != dense[axis]) return false;
  }
  return true;
}

bool same_placement(const Shape& shape, const AxisOrder& a, const AxisOrder& b) {
  const auto significant = [&](AxisOrder order) {
    std::erase_if(order, [&](int64_t axis) { return shape[axis] == 1; });
    return order;
  };
  return a == b || significant(a) == significant(b);
}

std::vector<std::optional<AxisOrder>> wanted_orders(const Graph& graph,
                                                    const std::vector<Unit>& units) {
  std::vector<std::optional<AxisOrder>> wanted(graph.value_id_limit());
  for (const Graph::Output& output : graph.outputs()) {
    wanted[output.value->id] = row_major(output.value->rank());
  }
  for (const Unit& unit : std::views::reverse(units)) {
    const Chain& chain = unit.chain;
    const Value& result = *chain.outputs[0];
    for (size_t port = 0; port < chain.inputs.size(); ++port) {
      const Value& input = *chain.inputs[port];
      std::optional<AxisOrder> order;
      if (unit.is_view()) {
        order = wanted_through_view(*chain.nodes[0], wanted[result.id]);
      } else {
        const KernelDescriptor& kernel = unit.candidates[0]->descriptor;
        const Layout layout = layout_of(kernel.input_layouts, port);
        order = order_of(layout == Layout::kRows ? Layout::kRowMajor : layout, input.rank());
        if (layout == Layout::kStrided && input.rank() == result.rank()) {
          order = order_of(kernel.output_layouts[0], result.rank());
          if (!order) order = wanted[result.id];
        }
      }
      if (order) wanted[input.id] = std::move(order);  // The earliest consumer has the last word.
    }
  }
  return wanted;
}

}  // namespace ridgeline
