// Weights that stay in their file's codes: finding the codes behind a constant, and making a
// constant that keeps them.
#pragma once

#include <optional>
#include <vector>

#include "graph/coded_weight.h"

namespace ridgeline::ops {

// Follows a constant's recipe through Dequantize, casts, Transpose, Reshape and Concat. A plain
// 16-bit float is its own code. Nothing if the constant is anything else. It reads no weight.
std::optional<CodedWeight> coded_weight(const Constant::Pointer& constant);

// The same matrix, with its parts transposed if need be so that `transposed` is as given.
CodedWeight oriented(CodedWeight weight, bool transposed);

// The weights side by side along an axis. Nothing unless each position of that axis has scales of
// its own, and they are alike in all else.
std::optional<CodedWeight> join_coded(std::vector<CodedWeight> weights, int axis);

// A constant of the float type `dtype` with the weight's values, which has coded() and storage().
// The codes' first axis counts the rows of its format. Throws ModelError if the parts do not fit.
Constant::Pointer keep_coded(const CodedWeight& weight, DType dtype);

}  // namespace ridgeline::ops
