#include "device/units.h"

#include <algorithm>
#include <vector>

namespace ridgeline {
namespace {

using enum ComputeUnit;

// The unit, then those that hold all its values. Bf16 and fp16 do not hold each other's. A device
// without fp64 emulates it, no faster than fp32.
std::vector<ComputeUnit> widenings(ComputeUnit unit) {
  switch (unit) {
    case kFp4:
      return {kFp4, kFp8, kBf16, kFp16, kTf32, kFp32};
    case kFp8:
    case kInt8:
      return {unit, kBf16, kFp16, kTf32, kFp32};
    case kBf16:
    case kFp16:
      return {unit, kTf32, kFp32};
    default:
      return {unit, kFp32};
  }
}

}  // namespace

ComputeUnit unit_for(DType activations) {
  switch (activations) {
    case DType::kFloat4E2M1:
      return kFp4;
    case DType::kFloat6E2M3:
    case DType::kFloat6E3M2:
    case DType::kFloat8E4M3FN:
    case DType::kFloat8E4M3FNUZ:
    case DType::kFloat8E5M2:
    case DType::kFloat8E5M2FNUZ:
      return kFp8;
    case DType::kInt2:
    case DType::kUint2:
    case DType::kInt4:
    case DType::kUint4:
    case DType::kInt8:
    case DType::kUint8:
      return kInt8;
    case DType::kBFloat16:
      return kBf16;
    case DType::kFloat16:
      return kFp16;
    case DType::kFloat64:
    case DType::kComplex128:
      return kFp64;
    default:
      return kFp32;
  }
}

std::string peak_key(ComputeUnit unit) { return "peak_tflops." + std::string(to_string(unit)); }

bool has_unit(const DeviceRoofline& roofline, ComputeUnit unit) {
  return roofline.peaks.contains(unit) || std::ranges::count(roofline.unknown, peak_key(unit)) > 0;
}

bool holds(ComputeUnit wide, ComputeUnit narrow) {
  if (wide == kFp64 || narrow == kFp64) return wide == kFp64;
  return std::ranges::count(widenings(narrow), wide) > 0;
}

ComputeUnit unit_on(const DeviceRoofline& roofline, ComputeUnit unit) {
  for (const ComputeUnit wider : widenings(unit)) {
    if (has_unit(roofline, wider)) return wider;
  }
  return kFp32;
}

double peak_of(const DeviceRoofline& roofline, ComputeUnit unit) {
  for (const ComputeUnit wider : widenings(unit)) {
    if (roofline.peaks.contains(wider)) return roofline.peaks.at(wider);
  }
  return 0;
}

}  // namespace ridgeline
