#include "graph/formats.h"

#include <algorithm>

#include "graph/rounding.h"

namespace ridgeline {
namespace {

constexpr std::string_view kActivations = "activations";

NumberFormat activation_format(const Node& node) {
  if (!node.attributes.has(kActivations)) {
    const auto computed = std::ranges::find_if_not(node.inputs, &Value::is_constant);
    // Indices are no activations: a lookup in a table gives what the table holds.
    const bool has_own = computed != node.inputs.end() && (*computed)->dtype() != DType::kInt32 &&
                         (*computed)->dtype() != DType::kInt64;
    return {has_own ? (*computed)->dtype() : node.output()->dtype()};
  }
  const Sizes& fields = node.attributes.integers(kActivations);
  return {.element = static_cast<DType>(fields[0]),
          .scale = static_cast<DType>(fields[1]),
          .block = fields[2],
          .block_rows = fields[3],
          .zero_point = static_cast<DType>(fields[4]),
          .tensor_scale = fields[5] != 0};
}

const Constant::Storage* storage_of(const Value* value) {
  return value->constant ? value->constant->storage() : nullptr;
}

}  // namespace

std::optional<NodeFormats> formats_of(const Node& node) {
  const Constant* largest = nullptr;
  for (const Value* input : node.inputs) {
    if (input->constant && (largest == nullptr || input->constant->size() > largest->size())) {
      largest = input->constant.get();
    }
  }
  if (largest == nullptr) return std::nullopt;
  const Constant::Storage* storage = largest->storage();
  return NodeFormats{storage != nullptr ? storage->format : NumberFormat{largest->dtype()},
                     activation_format(node)};
}

void set_activation_format(Attributes& attributes, const NumberFormat& format) {
  attributes.set(std::string(kActivations),
                 Sizes{static_cast<int64_t>(format.element), static_cast<int64_t>(format.scale),
                       format.block, format.block_rows, static_cast<int64_t>(format.zero_point),
                       format.tensor_scale ? 1 : 0});
}

bool has_declared_format(const Node& node) {
  return node.attributes.has(kActivations) ||
         std::ranges::any_of(node.inputs, [](const Value* v) { return storage_of(v) != nullptr; });
}

double element_bytes(const Value& value) {
  if (const Constant::Storage* storage = storage_of(&value)) return storage->element_bytes;
  if (is_rounded_weight(value)) return 2;
  if (!value.state) return dtype_bits(value.dtype()) / 8.0;
  // A state's rows are as many as a call says, so its one tensor scale is left out.
  const int64_t length = value.shape().back().constant();
  return (value.state->bytes(1, length) - value.state->bytes(0, length)) /
         static_cast<double>(length);
}

}  // namespace ridgeline
