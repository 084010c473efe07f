#include "api/variant.h"

#include <utility>

namespace ridgeline {

Variant::Variant(std::shared_ptr<const Plan> made_plan, const InputTable& table)
    : plan(std::move(made_plan)) {
  for (const Value* input : plan->graph.inputs()) {
    const size_t index = inputs_.emplace_back(table.index_of(input->name));
    for (size_t axis = 0; axis < input->shape().size(); ++axis) {
      if (std::optional<std::string> symbol = input->shape()[axis].symbol_name()) {
        axes_.push_back({index, axis, std::move(*symbol)});
      }
    }
  }
}

std::optional<Bindings> Variant::bind(const Arguments& arguments) const {
  // Ranks and constant sizes need no look: they are the file's, or those that chose this variant.
  Bindings bindings;
  for (const SymbolicAxis& axis : axes_) {
    const int64_t size = arguments[axis.input]->shape()[axis.axis];
    if (size == 0 || bindings.try_emplace(axis.symbol, size).first->second != size) return {};
  }
  if (!plan->graph.assumptions().hold(bindings)) return {};
  return bindings;
}

}  // namespace ridgeline
