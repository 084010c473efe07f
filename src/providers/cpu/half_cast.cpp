#include "providers/cpu/half_cast.h"

#include "providers/cpu/routines.h"

namespace ridgeline::cpu {

CastLoop find_half_cast(DType from, DType to, const Device& device) {
  const auto& routines = routines_for<HalfCastRoutines>(device.instructions);
  if (from == DType::kFloat32 && to == DType::kBFloat16) return routines.to_bf16;
  if (from == DType::kFloat32 && to == DType::kFloat16) return routines.to_fp16;
  if (from == DType::kBFloat16 && to == DType::kFloat32) return routines.from_bf16;
  return from == DType::kFloat16 && to == DType::kFloat32 ? routines.from_fp16 : nullptr;
}

}  // namespace ridgeline::cpu
