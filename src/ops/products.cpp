#include "ops/products.h"

#include <optional>

#include "base/dtype.h"
#include "graph/formats.h"
#include "ops/coded.h"
#include "ops/composite.h"
#include "ops/matmul.h"
#include "ops/window.h"

namespace ridgeline::ops {
namespace {

bool is_read_from_cache(const Value* value) {
  while (value->producer != nullptr && value->producer->op->view != nullptr) {
    value = value->producer->inputs[0];
  }
  return value->producer != nullptr && value->producer->op->updated_input != nullptr;
}

bool is_quantized_product(const Node& node) {
  const std::optional<CodedWeight> weight = coded_weight(node.inputs[1]->constant);
  if (!weight) return has_declared_format(node);
  return weight->scales != nullptr || dtype_bits(weight->codes->dtype()) < 16;
}

}  // namespace

size_t product_operands(const Node& node) {
  if (node.is(kAttention)) return 3;
  return node.is(kMatMul) || node.is(kConv) ? 2 : 0;
}

bool can_round(const Node& node) {
  if (product_operands(node) == 0) return false;
  if (node.is(kAttention)) return !is_read_from_cache(node.inputs[1]);
  const Shape& weights = node.inputs[1]->shape();
  if (node.is(kConv) && weights[1] == 1 && weights[0] == node.attributes.integer("groups")) {
    return false;
  }
  return !is_quantized_product(node);
}

}  // namespace ridgeline::ops
