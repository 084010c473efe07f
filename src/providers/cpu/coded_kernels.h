// The kernels for weights that stay in their codes, and for activations that pass through such
// codes.
#pragma once

#include "providers/cpu/kernels.h"

namespace ridgeline::cpu {

KernelSpecs coded_gather_kernels();
KernelSpecs coded_matmul_kernels();
KernelSpecs coded_int8_kernels();
KernelSpecs narrow_cast_kernels();

// Over the kernel that would widen the whole weight at load.
inline constexpr double kCodedEfficiency = 4;

}  // namespace ridgeline::cpu
