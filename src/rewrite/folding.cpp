// Replaces what is known before a run by constants and by symbolic sizes. Nothing is evaluated
// here: a folded constant is a longer recipe.
#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/limits.h"
#include "ops/elementwise.h"
#include "ops/recode.h"
#include "ops/sources.h"
#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

// A folded result may take this many times the bytes of its sources.
constexpr double kMaxGrowth = 2;

double bytes_of(const Constant& constant) {
  return static_cast<double>(constant.size()) * dtype_bits(constant.dtype()) / 8;
}

// The builder has made the recipe, unless the inputs only became constant by a rewrite.
Constant::Pointer recipe_of(const Node& node) {
  const Value& result = *node.output();
  if (result.constant) return result.constant;
  std::vector<Constant::Pointer> inputs;
  for (const Value* input : node.inputs) {
    if (!input->constant || input->constant->depth() >= kMaxRecipeDepth) return nullptr;
    inputs.push_back(input->constant);
  }
  if (!is_static(result.shape()) || !node.attributes.is_static()) return nullptr;
  return Constant::computed(*node.op, node.attributes, std::move(inputs), {result.type}, 0);
}

bool costs_memory(const Node& node, const Constant& result) {
  if (result.size() <= Constant::kSmall) return false;
  // An input that stayed a node would have cost memory, and so would what is made of it.
  if (!std::ranges::all_of(node.inputs, &Value::is_constant)) return true;
  double sources = 0;
  for (const Value* input : node.inputs) sources += bytes_of(*input->constant);
  const bool converts = node.is(ops::kCast) || node.is(ops::kNarrowCast);
  return bytes_of(result) > (converts ? 1 : kMaxGrowth) * sources;
}

Value* fold_constant(Builder& builder, const Node& node) {
  Constant::Pointer recipe = recipe_of(node);
  if (!recipe || !recipe->is_affordable() || costs_memory(node, *recipe)) return nullptr;
  return builder.constant(std::move(recipe));
}

Value* fold_sizes(Builder& builder, const Node& node) {
  const Value& result = *node.output();
  if (!result.elements || result.constant || node.is(ops::kDims)) return nullptr;
  if (node.is(ops::kCast) && made_by(node.inputs[0], ops::kDims) != nullptr) return nullptr;
  Value* sizes = ops::dims(builder, *result.elements, evaluate(result.shape()));
  return ops::cast(builder, sizes, result.dtype());
}

constexpr std::array kFoldingRules{
    Rule{"fold_constant", fold_constant},
    Rule{"fold_sizes", fold_sizes},
};

}  // namespace

std::span<const Rule> folding_rules() { return kFoldingRules; }

}  // namespace ridgeline::rewriting
