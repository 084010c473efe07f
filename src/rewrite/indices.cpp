// Removes the index arithmetic in which exporters wrap a padding mask: comparisons of ranges that
// always come out the same, and gathers that pick every element in order.
#include <array>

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

// The row-major position that GatherND's index tuples mean, if each is provably in range.
std::optional<LinearForm> position_of(const Node& tuples, const Shape& sizes) {
  const Shape& shape = tuples.inputs[0]->shape();
  const Shape no_steps(shape.size(), 0);
  const Shape strides = ops::dense_strides(sizes).steps;
  LinearForm position{0, no_steps};
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (tuples.inputs[i]->shape() != shape) return std::nullopt;
    const std::optional<LinearForm> index = linear_form(tuples.inputs[i], shape);
    if (!index || !is_never_negative(*index, shape) ||
        !is_never_negative(add_scaled({sizes[i] - 1, no_steps}, *index, -1), shape)) {
      return std::nullopt;
    }
    position = add_scaled(position, *index, strides[i]);
  }
  return position;
}

Value* drop_idle_gather_nd(Builder& builder, const Node& node) {
  if (!node.is(ops::kGatherND) || node.attributes.integer("batch_dims") != 0) return nullptr;
  Value* data = node.inputs[0];
  const Value* indices = node.inputs[1];
  const Node* tuples = made_by(indices, ops::kConcat);
  if (tuples == nullptr || tuples->attributes.integer("axis") != indices->rank() - 1 ||
      indices->shape().back() != std::ssize(tuples->inputs)) {
    return nullptr;
  }
  const Shape sizes(data->shape().begin(), data->shape().begin() + std::ssize(tuples->inputs));
  const std::optional<LinearForm> position = position_of(*tuples, sizes);
  if (!position || !counts_up_to(product(sizes), *position, tuples->inputs[0]->shape())) {
    return nullptr;
  }
  return ops::reshape(builder, data, node.output()->shape());
}

constexpr std::array kRules{
    Rule{"decide_comparison", decide_comparison},
    Rule{"drop_idle_gather", drop_idle_gather},
    Rule{"drop_idle_gather_nd", drop_idle_gather_nd},
};

}  // namespace

std::span<const Rule> index_rules() { return kRules; }

}  // namespace ridgeline::rewriting
