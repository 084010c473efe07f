#include "graph/builder.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"
#include "base/limits.h"

namespace ridgeline {
namespace {

bool is_trackable(const Type& type) {
  // A uint64 may not fit a Dim.
  return is_computable(type.dtype) && !is_float(type.dtype) && type.dtype != DType::kUint64 &&
         is_static(type.shape) && element_count(evaluate(type.shape)) <= kMaxTrackedElements;
}

void track_constant(Value& value) {
  if (value.constant->is_cheap() && is_trackable(value.type)) {
    value.elements = to_shape(to_integers(value.constant->evaluate()));
  }
}

bool has_recipe(const Node& node) {
  const auto known = [](const Value* input) {
    return input->constant != nullptr && input->constant->depth() < kMaxRecipeDepth;
  };
  const auto fixed = [](const Value* output) { return is_static(output->shape()); };
  return node.op->evaluate != nullptr && !node.op->is_random &&
         std::ranges::all_of(node.inputs, known) && std::ranges::all_of(node.outputs, fixed) &&
         node.attributes.is_static();
}

void note_contents(const Node& node, const std::vector<Type>& types) {
  if (has_recipe(node)) {
    std::vector<Constant::Pointer> inputs;
    inputs.reserve(node.inputs.size());
    for (const Value* input : node.inputs) inputs.push_back(input->constant);
    for (int i = 0; i < std::ssize(types); ++i) {
      Constant::Pointer result = Constant::computed(*node.op, node.attributes, inputs, types, i);
      if (!result->is_affordable()) return;
      node.outputs[i]->constant = std::move(result);
      track_constant(*node.outputs[i]);
    }
    Constant::Pointer& result = node.output()->constant;
    if (node.op->view != nullptr && result->size() > Constant::kSmall) {
      const Strides dense{0, to_shape(row_major_strides(inputs[0]->shape()))};
      if (const std::optional<Strides> strides = node.op->view(node, dense)) {
        result = Constant::seen_through(*result, inputs[0], *strides);
      }
    }
  } else if (node.op->track != nullptr && is_trackable(types[0])) {
    Value& value = *node.output();
    value.elements = node.op->track(node);
    if (value.elements && is_static(*value.elements)) {
      value.constant = Constant::of(
          from_integers(value.dtype(), evaluate(value.shape()), evaluate(*value.elements)));
    }
  }
}

void check_result(const Type& type, Assumptions& assumptions) {
  if (std::ssize(type.shape) > kMaxRank) {
    fail<ModelError>("the result has rank {}, past the limit of {}", type.shape.size(), kMaxRank);
  }
  for (const Dim& dim : type.shape) {
    if (!assumptions.at_most(0, dim)) {
      fail<ModelError>("the result would have the negative shape {}", format_shape(type.shape));
    }
  }
  if (is_static(type.shape)) element_count(evaluate(type.shape));
}

// Runs `work`, and says in any error which node it concerned.
template <class Work>
auto naming(const Node& node, Work work) {
  try {
    return work();
  } catch (Error& error) {
    error.add_context(node.describe());
    throw;
  }
}

}  // namespace

std::vector<Type> infer_types(const Node& node, Assumptions& assumptions) {
  return naming(node, [&] {
    const Op& op = *node.op;
    const auto count = std::ssize(node.inputs);
    if (count < op.min_inputs || (op.max_inputs != Op::kAny && count > op.max_inputs)) {
      fail<ModelError>("it cannot take {} inputs", count);
    }
    const bool computes = op.flops != nullptr || op.is_elementwise();
    for (const Value* input : node.inputs) {
      const DType dtype = input->dtype();
      if (!input->type.is_ranked_tensor() ||
          !(computes ? is_computable(dtype) : is_storable(dtype))) {
        fail<UnsupportedError>("inputs of type {} are not supported", input->type.to_string());
      }
    }
    std::vector<Type> types = op.infer(node, assumptions);
    for (const Type& type : types) check_result(type, assumptions);
    return types;
  });
}

Node* Builder::add_node(const Op& op, std::vector<Value*> inputs, Attributes attributes) {
  Node draft{.op = &op,
             .attributes = std::move(attributes),
             .inputs = std::move(inputs),
             .origins = origins_};
  const std::vector<Type> types = infer_types(draft, assumptions());
  Node* node = graph_.insert(std::move(draft), types, before_);
  naming(*node, [&] { note_contents(*node, types); });
  return node;
}

Value* Builder::constant(Constant::Pointer constant) {
  Value* value = graph_.add_constant(std::move(constant));
  track_constant(*value);
  return value;
}

Value* Builder::scalar(DType dtype, double value) {
  return constant(from_doubles(dtype, {}, {&value, 1}));
}

std::optional<double> scalar_of(const Value& value) {
  if (!value.constant || value.constant->size() != 1 || !value.constant->is_cheap()) {
    return std::nullopt;
  }
  return to_doubles(value.constant->evaluate())[0];
}

}  // namespace ridgeline
