#include "ridgeline/resolved.h"

#include <array>

namespace ridgeline {

std::string_view to_string(ComputeUnit unit) {
  constexpr std::array kNames{"fp4", "fp8", "int8", "bf16", "fp16", "tf32", "fp32", "fp64"};
  return kNames[static_cast<size_t>(unit)];
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"native", "no-kernel", "widened", "no-path"};
  return kNames[static_cast<size_t>(verdict)];
}

}  // namespace ridgeline
