// Removes the index arithmetic in which exporters wrap a padding mask: comparisons of ranges that
// always come out the same, and gathers that pick every element in order.
#include <algorithm>
#include <array>
#include <utility>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "rewrite/linear_form.h"
#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

Value* decide_comparison(Builder& builder, const Node& node) {
  if (!node.is(ops::kLess) && !node.is(ops::kLessOrEqual)) return nullptr;
  const Shape& shape = node.output()->shape();
  const std::optional<LinearForm> margin = margin_of(node.output(), shape);
  if (!margin) return nullptr;
  const bool holds = is_never_negative(*margin, shape);
  if (!holds && !is_never_negative(negated_margin(*margin), shape)) return nullptr;
  return ops::broadcast(builder, builder.scalar(DType::kBool, holds ? 1 : 0), shape);
}

// Whether the form counts 0, 1, 2... up to `count` in row-major order.
bool counts_up_to(const Dim& count, const LinearForm& form, const Shape& shape) {
  return product(shape) == count && same_form(form, ops::dense_strides(shape), shape);
}

Value* drop_idle_gather(Builder& builder, const Node& node) {
  if (!node.is(ops::kGather)) return nullptr;
  const Value* indices = node.inputs[1];
  const Dim& size = node.inputs[0]->shape()[node.attributes.integer("axis")];
  const std::optional<LinearForm> form = linear_form(indices, indices->shape());
  if (!form || !counts_up_to(size, *form, indices->shape())) return nullptr;
  return ops::reshape(builder, node.inputs[0], node.output()->shape());
}

// The form of entry `i` of each of GatherND's index tuples.
std::optional<LinearForm> entry_of(const Value& tuples, const Shape& shape, int64_t i) {
  if (const Node* concat = made_by(&tuples, ops::kConcat)) {
    const bool by_entry = concat->attributes.integer("axis") == tuples.rank() - 1 &&
                          tuples.shape().back() == std::ssize(concat->inputs) &&
                          std::ranges::all_of(concat->inputs, [](const Value* part) {
                            return part->shape().back() == 1;
                          });
    return by_entry ? linear_form(concat->inputs[i], shape) : std::nullopt;
  }
  return tuples.is_constant() ? column_form(*tuples.constant, i) : std::nullopt;
}

Value* drop_idle_gather_nd(Builder& builder, const Node& node) {
  if (!node.is(ops::kGatherND) || node.attributes.integer("batch_dims") != 0) return nullptr;
  Value* data = node.inputs[0];
  Shape shape = node.inputs[1]->shape();
  const int64_t entries = std::exchange(shape.back(), 1).constant();
  const Shape sizes(data->shape().begin(), data->shape().begin() + entries);
  const Shape strides = ops::dense_strides(sizes).steps;
  const Shape no_steps(shape.size(), 0);
  LinearForm position{0, no_steps};
  for (int64_t i = 0; i < entries; ++i) {
    const std::optional<LinearForm> index = entry_of(*node.inputs[1], shape, i);
    if (!index || !is_never_negative(*index, shape) ||
        !is_never_negative(add_scaled({sizes[i] - 1, no_steps}, *index, -1), shape)) {
      return nullptr;
    }
    position = add_scaled(position, *index, strides[i]);
  }
  if (!counts_up_to(product(sizes), position, shape)) return nullptr;
  return ops::reshape(builder, data, node.output()->shape());
}

constexpr std::array kIndicesRules{
    Rule{"decide_comparison", decide_comparison},
    Rule{"drop_idle_gather", drop_idle_gather},
    Rule{"drop_idle_gather_nd", drop_idle_gather_nd},
};

}  // namespace

std::span<const Rule> index_rules() { return kIndicesRules; }

}  // namespace ridgeline::rewriting
