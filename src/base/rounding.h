// Rounding float32 operands to a Precision. Every kernel gives these values.
#pragma once

#include "ridgeline/dtype.h"
#include "ridgeline/precision.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

// To nearest even. As on the hardware, bf16 and tf32 take a subnormal for zero.
float rounded(float value, Precision precision);
Tensor rounded(const Tensor& floats, Precision precision);

// The narrowest type that holds every rounded value.
DType dtype_of(Precision precision);

}  // namespace ridgeline
