// Logarithms of numbers near 1, which the plain spelling rounds to 0.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// log(1 + x), for float32 and float64.
Value* log_one_plus(Builder& builder, Value* x);

// LogSoftmax of such values, from which their maximum along the axis has been taken.
Value* log_softmax_of_shifted(Builder& builder, Value* shifted, int64_t axis);

}  // namespace ridgeline::ops
