// Measures what the host's cores and memory can do.
#pragma once

#include "device/device.h"

namespace ridgeline::cpu {

// Of back-to-back fp32 FMAs in the device's instruction set. Takes about a quarter of a second.
double measure_flops_per_second(const Device& device, int threads);

// Of reading a buffer far larger than the caches. Takes about half a second.
double measure_bytes_per_second(const Device& device, int threads);

}  // namespace ridgeline::cpu
