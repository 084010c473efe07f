#include "base/rounding.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/float16.h"

namespace ridgeline {

float rounded(float value, Precision precision) {
  if (precision == Precision::kModel || std::isnan(value)) return value;
  if (precision == Precision::kFp16) return static_cast<float>(Float16(value));
  if (std::abs(value) < std::numeric_limits<float>::min()) return std::copysign(0.0F, value);
  const int dropped = precision == Precision::kBf16 ? 16 : 13;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t below_half = (1U << (dropped - 1)) - 1;
  return std::bit_cast<float>((bits + below_half + (bits >> dropped & 1)) >> dropped << dropped);
}

Tensor rounded(const Tensor& floats, Precision precision) {
  if (precision == Precision::kModel) return floats;
  Tensor result = Tensor::empty(DType::kFloat32, floats.shape());
  auto* to = static_cast<float*>(result.mutable_data());
  for (const float value : floats.values<float>()) *to++ = rounded(value, precision);
  return result;
}

DType dtype_of(Precision precision) {
  if (precision == Precision::kBf16) return DType::kBFloat16;
  return precision == Precision::kFp16 ? DType::kFloat16 : DType::kFloat32;
}

}  // namespace ridgeline
