// Small graphs that the expansions of several families share.
#pragma once

#include "formats/onnx/expansion.h"

namespace ridgeline::onnx {

// log(1 + x), accurate also where 1 + x rounds to 1.
Value* log_one_plus(const Expansion& node, Value* x);

// 0, 1, ... as int64, along the first of `trailing + 1` axes.
Value* positions(const Expansion& node, const Dim& count, int trailing);

// For each element of a matrix, its column minus its row.
Value* diagonals(const Expansion& node, const Dim& rows, const Dim& columns);

// A vector with one element for each channel of x, shaped to broadcast against it.
Value* per_channel(const Expansion& node, Value* vector, const Value* x);

// x with the axes from `axis` on merged into one.
Value* merge_from(const Expansion& node, Value* x, int axis);

// A core reduction along `axes`, in any order. It returns x itself if there are none.
Value* reduce_over(const Expansion& node, const Op& op, Value* x, Sizes axes);

// |x|^p and x^(1/p), for norms.
Value* magnitude_power(const Expansion& node, Value* x, int64_t p);
Value* root(const Expansion& node, Value* x, int64_t p);

// begin, begin + 1, ... up to end.
Sizes axis_range(int begin, int end);

[[noreturn]] void fail_training_mode();

}  // namespace ridgeline::onnx
