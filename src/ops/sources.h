// Operators without inputs, which turn symbolic sizes into int64 data.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// Dims "values", in the shape given by integers "shape".
extern const Op kDims;

// start + i·step for i below count. Dims "range" holds those three: start, step, count.
extern const Op kIota;

Value* dims(Builder& builder, Shape values, Sizes shape);
Value* iota(Builder& builder, const Dim& start, const Dim& step, const Dim& count);

}  // namespace ridgeline::ops
