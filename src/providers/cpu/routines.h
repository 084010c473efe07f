// The seam between a kernel's driver, which blocks and threads the work and is compiled once, and
// its vector routines in simd/, which are compiled once for each instruction set. A family of
// routines is a struct of plain functions over pointers, with a static instance for each set.
//
// The routines of an extension lie in a folder below simd/. Their struct has an instance named
// after each extension that they are compiled for, and may have those of the plain sets too.
#pragma once

#include <array>
#include <exception>
#include <string_view>

namespace ridgeline::cpu {

#if defined(__aarch64__)

inline constexpr std::array<std::string_view, 1> kInstructionSets{"neon"};

template <class Routines>
const Routines& routines_for(std::string_view /*instructions*/) {
  if constexpr (requires { Routines::neon; }) {
    return Routines::neon;
  } else {
    std::terminate();  // No kernel of an extension is registered here.
  }
}

#else

inline constexpr std::array<std::string_view, 3> kInstructionSets{"avx512", "avx2", "baseline"};

// `instructions` names a set or an extension for which the routines have an instance.
template <class Routines>
const Routines& routines_for(std::string_view instructions) {
  if constexpr (requires { Routines::avx512_bf16; }) {
    return Routines::avx512_bf16;
  } else if constexpr (!requires { Routines::avx2; }) {
    return instructions == "avx_vnni" ? Routines::avx_vnni : Routines::avx512_vnni;
  } else {
    if constexpr (requires { Routines::avx512_vnni; }) {
      if (instructions == "avx512_vnni") return Routines::avx512_vnni;
      if (instructions == "avx_vnni") return Routines::avx_vnni;
    }
    if (instructions == "avx512") return Routines::avx512;
    return instructions == "avx2" ? Routines::avx2 : Routines::baseline;
  }
}

#endif

}  // namespace ridgeline::cpu
