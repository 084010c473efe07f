#include "plan/selection.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/dtype.h"
#include "ops/composite.h"
#include "ops/movement.h"
#include "ridgeline/error.h"

namespace ridgeline {
namespace {

constexpr int64_t kNominalSize = 64;

// A conversion reads and writes every byte.
constexpr double kConversionPasses = 2;

// What a core computes in the time that it moves a byte through its outer caches.
constexpr double kFlopsPerByte = 4;

}  // namespace

Selector::Selector(const Graph& graph, std::vector<std::optional<AxisOrder>> wanted,
                   Placements placements)
    : wanted_(std::move(wanted)), placements_(std::move(placements)) {
  std::set<std::string> symbols;
  for (const Value* input : graph.inputs()) {
    for (const Dim& dim : input->shape()) dim.collect_symbols(symbols);
  }
  for (const std::string& symbol : symbols) nominal_[symbol] = kNominalSize;
}

double Selector::nominal(const Dim& dim) const {
  try {
    return std::abs(static_cast<double>(dim.evaluate(nominal_)));
  } catch (const InputError&) {
    return kNominalSize;  // Nominal sizes need not be ones that the model can take.
  }
}

double Selector::bytes_of(const Value& value) const {
  auto bytes = static_cast<double>(dtype_size(value.dtype()));
  for (const Dim& dim : value.shape()) bytes *= std::max(nominal(dim), 1.0);
  return bytes;
}

std::optional<AxisOrder> Selector::order_in_memory(const Value& value) const {
  const std::vector<const Strides*> placements = placements_(value);
  if (placements.empty()) return std::nullopt;
  Sizes steps;
  for (const Dim& step : placements[0]->steps) {
    // A repeated axis is as good as an outermost one.
    steps.push_back(static_cast<int64_t>(step == 0 ? 0x1p62 : std::min(nominal(step), 0x1p61)));
  }
  return order_of(steps);
}

std::vector<AxisOrder> Selector::orders_to_try(const Chain& chain, const Value& output,
                                               Layout layout) const {
  if (std::optional<AxisOrder> fixed = order_of(layout, output.rank())) return {*fixed};
  std::vector<AxisOrder> orders;
  const auto consider = [&](const std::optional<AxisOrder>& order) {
    if (!order || std::ssize(*order) != output.rank() || std::ranges::count(orders, *order) > 0) {
      return;
    }
    if (satisfies(output.shape(), ops::dense_strides(output.shape(), *order), layout)) {
      orders.push_back(*order);
    }
  };
  consider(wanted_[output.id]);
  for (const Value* input : chain.inputs) consider(order_in_memory(*input));
  consider(order_of(Layout::kRowMajor, output.rank()));
  return orders;
}

double Selector::input_cost(const Kernel& kernel, const Chain& chain) const {
  double cost = 0;
  for (size_t port = 0; port < chain.inputs.size(); ++port) {
    const Value& input = *chain.inputs[port];
    const Layout layout = layout_of(kernel.descriptor.input_layouts, port);
    const auto fits = [&](const Strides* strides) {
      return satisfies(input.shape(), *strides, layout);
    };
    if (!input.is_constant() && std::ranges::none_of(placements_(input), fits)) {
      cost += kConversionPasses * bytes_of(input);
    }
  }
  return cost;
}

double Selector::output_cost(const Kernel& kernel, const Chain& chain, const Value& output,
                             const AxisOrder& order) const {
  const std::optional<AxisOrder>& wanted = wanted_[output.id];
  const bool unwanted = wanted && !same_placement(output.shape(), order, *wanted);
  double cost = unwanted ? kConversionPasses * bytes_of(output) : 0;
  // Attention does not go through its keys and values in step with its result.
  if (chain.nodes[0]->is(ops::kAttention)) return cost;
  // Reading across an input's own order is a transposition in all but name, and a slower one.
  for (size_t port = 0; port < chain.inputs.size(); ++port) {
    const Value& input = *chain.inputs[port];
    if (layout_of(kernel.descriptor.input_layouts, port) != Layout::kStrided) continue;
    const std::optional<AxisOrder> own = order_in_memory(input);
    if (own && input.rank() == output.rank() && !same_placement(input.shape(), order, *own)) {
      cost += (kConversionPasses + 1) * bytes_of(input);
    }
  }
  return cost;
}

Selection Selector::select(const Unit& unit) const {
  const Chain& chain = unit.chain;
  double work = 0;
  for (const Value* value : chain.inputs) work += bytes_of(*value);
  for (const Value* value : chain.outputs) work += bytes_of(*value);
  if (const Node& node = *chain.nodes[0]; unit.candidates.size() > 1 && node.op->flops != nullptr) {
    const auto sizes_of = [&](const std::vector<Value*>& values) {
      std::vector<Sizes> shapes(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        for (const Dim& dim : values[i]->shape()) {
          shapes[i].push_back(static_cast<int64_t>(std::min(nominal(dim), 0x1p48)));
        }
      }
      return shapes;
    };
    try {
      work += node.op->flops({node.attributes, sizes_of(node.inputs), sizes_of(node.outputs)}) /
              kFlopsPerByte;
    } catch (const ResourceError&) {
      work *= kNominalSize;  // Too large to count at nominal sizes, so it dwarfs any conversion.
    }
  }

  Selection best;
  double least = std::numeric_limits<double>::infinity();
  for (const Kernel* kernel : unit.candidates) {
    Selection selection{kernel};
    double cost = work / kernel->efficiency + input_cost(*kernel, chain);
    for (size_t port = 0; port < chain.outputs.size(); ++port) {
      const Value& output = *chain.outputs[port];
      const Layout layout = layout_of(kernel->descriptor.output_layouts, port);
      // Results of one shape are written in one pass, so they share one order.
      const bool follows = port > 0 && output.shape() == chain.outputs[0]->shape() &&
                           layout == kernel->descriptor.output_layouts[0];
      const std::vector<AxisOrder> orders = follows ? std::vector<AxisOrder>(1, selection.orders[0])
                                                    : orders_to_try(chain, output, layout);
      const auto cost_of = [&](const AxisOrder& order) {
        return output_cost(*kernel, chain, output, order);
      };
      selection.orders.push_back(*std::ranges::min_element(orders, {}, cost_of));
      cost += cost_of(selection.orders.back());
    }
    if (best.kernel == nullptr || cost < least) {
      least = cost;
      best = std::move(selection);
    }
  }
  return best;
}

}  // namespace ridgeline
