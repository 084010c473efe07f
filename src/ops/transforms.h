// Operators on the last two axes of floats that no product expresses at a like cost.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// The discrete Fourier transform of [..., length, 2], whose last axis holds the real and imaginary
// parts. It is not scaled.
extern const Op kFourier;

// [..., n, n] gives [...].
extern const Op kDeterminant;

}  // namespace ridgeline::ops
