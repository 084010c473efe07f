// The vector loop for a cast of 16-bit floats.
#pragma once

#include "device/device.h"
#include "providers/cpu/simd/half_casts.h"
#include "ridgeline/dtype.h"

namespace ridgeline::cpu {

// The conversion between float32 and a 16-bit float; null if there is no vector loop for it.
CastLoop find_half_cast(DType from, DType to, const Device& device);

}  // namespace ridgeline::cpu
