// The operators that draw random numbers.
#pragma once

#include <span>

#include "formats/onnx/operators.h"

namespace ridgeline::onnx {

std::span<const Operator> random_operators();

}  // namespace ridgeline::onnx
