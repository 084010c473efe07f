// The table of the ONNX operators that can be imported. Each file of expand/ adds a family's rows.
#pragma once

#include <span>
#include <string_view>

#include "formats/onnx/expansion.h"

namespace ridgeline::onnx {

struct Operator {
  std::string_view name;
  int since;  // The oldest opset whose definition `expand` follows. It follows all later ones.
  Outputs (*expand)(Expansion& node);
};

struct Family {
  std::string_view title;
  std::string_view domain;  // ONNX's own is "".
  std::span<const Operator> (*operators)();
};

std::span<const Family> operator_families();

// Null if there is none.
const Operator* find_operator(std::string_view domain, std::string_view name);

std::span<const Operator> activation_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> einsum_operators();
std::span<const Operator> elementwise_operators();
std::span<const Operator> generator_operators();
std::span<const Operator> matmul_operators();
std::span<const Operator> microsoft_attention_operators();
std::span<const Operator> microsoft_operators();
std::span<const Operator> normalization_operators();
std::span<const Operator> placement_operators();
std::span<const Operator> quantization_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> resize_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> spreading_operators();
std::span<const Operator> statistics_operators();
std::span<const Operator> window_operators();

}  // namespace ridgeline::onnx
