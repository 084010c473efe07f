// Operators that combine the elements along axes.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// Integers "axes", ascending and not empty; they stay in the result with size 1. Reducing nothing
// gives the identity (NaN for a float mean). Min and Max keep NaN.
extern const Op kReduceSum, kReduceMean, kReduceProd, kReduceMin, kReduceMax;

// Integers "axis", which stays with size 1, and "last": whether a tie goes to the last index.
extern const Op kArgMin, kArgMax;

// The positions of the greatest elements along integer "axis", or of the least if integer "largest"
// is 0. Dims "count": how many. The best comes first, then the earliest. NaN is the greatest.
extern const Op kTopIndices;

// Integers "axis", "exclusive" and "reverse". The last takes floats only.
extern const Op kCumSum, kCumProd, kLogCumSumExp;

Value* reduce(Builder& builder, const Op& op, Value* x, Sizes axes);

}  // namespace ridgeline::ops
