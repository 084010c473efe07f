// Operators that have a fused kernel, and are defined by their decomposition. Floats only.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace ridgeline::ops {

// Integer "axis".
extern const Op kSoftmax;

// Over the last axis, with real "epsilon". Scale and bias are vectors as long as that axis.
extern const Op kLayerNorm;  // (x, scale, bias)
extern const Op kRmsNorm;    // (x, scale)

// Softmax(scale · Q Kᵀ + mask) V.
//
// Inputs: Q [batch, heads, queries, depth], K [batch, key heads, keys, depth], V [batch, key heads,
// keys, value depth], and masks of rank 4 that broadcast to [batch, heads, queries, keys]. Head h
// uses key head h / (heads / key heads).
//
// The masks apply in order. A float one is added. Where a bool one is false, the score becomes the
// real attribute "hidden".
//
// Real "scale". Integer "causal": if 1, query i gives no weight to keys after i + keys - queries.
// Integer "nan_to_zero": if 1, weights that come out NaN, as in a row of -inf, count as 0.
// Real "softcap", if it is there: ahead of the masks, a scaled score s becomes
// softcap · tanh(s / softcap).
extern const Op kAttention;
inline constexpr int kMaxAttentionMasks = 3;

// Maximum, difference, exponential, sum and quotient.
inline constexpr int kSoftmaxFlops = 5;

// A 16-bit float as float32, for decompositions: sums and squares soon leave its range.
Value* widened(Builder& builder, Value* x);

// The reference evaluation of any operator that has a decomposition. Floats are widened to
// float64 first, so a decomposition must take its types from its inputs.
void evaluate_decomposition(const Evaluation& evaluation);

}  // namespace ridgeline::ops
