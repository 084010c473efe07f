// Which of a device's units computes on a format, and how fast.
#pragma once

#include <array>
#include <string>

#include "ridgeline/dtype.h"
#include "ridgeline/resolved.h"

namespace ridgeline {

inline constexpr std::array kComputeUnits{
    ComputeUnit::kFp4,  ComputeUnit::kFp8,  ComputeUnit::kInt8, ComputeUnit::kBf16,
    ComputeUnit::kFp16, ComputeUnit::kTf32, ComputeUnit::kFp32, ComputeUnit::kFp64};

// The unit made for activations of this type. Types that have none, such as int64, count as fp32.
ComputeUnit unit_for(DType activations);

// "peak_tflops.fp8", as a device's `derived` and `unknown` name it.
std::string peak_key(ComputeUnit unit);

// A unit whose peak is unknown is still there.
bool has_unit(const DeviceRoofline& roofline, ComputeUnit unit);

// Whether every value of the format of `narrow` is exact in that of `wide`.
bool holds(ComputeUnit wide, ComputeUnit narrow);

// `unit` if the device has it, or else the narrowest that holds each of its values exactly.
ComputeUnit unit_on(const DeviceRoofline& roofline, ComputeUnit unit);

// In FLOP/s. Where a unit has no known peak, that of the next wider one.
double peak_of(const DeviceRoofline& roofline, ComputeUnit unit);

}  // namespace ridgeline
