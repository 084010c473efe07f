// Replaces the library's table of extensions in the programs that link the emulated routines. Each
// extension is grafted on the set below its own, so that a host with only AVX2 has them all: those
// of AVX-512 on "cpu-avx2", and AVX-VNNI on "cpu-baseline".
#include "device/extensions.h"

#include <array>

namespace ridgeline {

std::span<const Extension> extensions() {
  using enum ComputeUnit;
  static const bool present = __builtin_cpu_supports("avx2");  // The emulation needs it.
  static const std::array table{Extension{kAvx512Bf16, "avx2", kBf16, 2, present},
                                Extension{kAvx512Vnni, "avx2", kInt8, 4, present},
                                Extension{kAvxVnni, "baseline", kInt8, 4, present}};
  return table;
}

}  // namespace ridgeline
