// The expansions of weight_only.cpp, for the tables that list them.
#pragma once

#include <span>

#include "formats/onnx/operators.h"

namespace ridgeline::onnx {

Outputs dequantize_linear(Expansion& node);

std::span<const Operator> weight_only_operators();
std::span<const Operator> tensorrt_operators();

}  // namespace ridgeline::onnx
