// Matrix products on the AVX-512 BF16 unit. Two consecutive elements of the depth share a 32-bit
// word, so a product is the float32 one at half the depth, with the same tiles and the same traffic
// for each instruction. The earlier element is the high half, which the unit takes first: each
// output is then the same chain of FMAs as on the float32 units. An odd depth is padded with zero.
#pragma once

#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/simd/rounding.h"

namespace ridgeline::cpu {

struct PairRoutines {
  // `multiply` counts the depth in words. `pack_panel` takes floats, and counts those.
  GemmRoutines gemm;

  // Each row becomes half as many words.
  RoundRows round_rows;

  static const PairRoutines avx512_bf16;
};

}  // namespace ridgeline::cpu
