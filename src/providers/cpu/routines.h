// The seam between a kernel's driver, which blocks and threads the work and is compiled once, and
// its vector routines in simd/, which are compiled once for each instruction set. A family of
// routines is a struct of plain functions over pointers, with a static instance for each set.
#pragma once

#include <array>
#include <string_view>

namespace ridgeline::cpu {

#if defined(__aarch64__)

inline constexpr std::array<std::string_view, 1> kInstructionSets{"neon"};

template <class Routines>
const Routines& routines_for(std::string_view /*instructions*/) {
  return Routines::neon;
}

#else

inline constexpr std::array<std::string_view, 3> kInstructionSets{"avx512", "avx2", "baseline"};

template <class Routines>
const Routines& routines_for(std::string_view instructions) {
  if (instructions == "avx512") return Routines::avx512;
  return instructions == "avx2" ? Routines::avx2 : Routines::baseline;
}

#endif

}  // namespace ridgeline::cpu
