// The filters of a 3×3 convolution in Winograd's domain.
#pragma once

#include <cstdint>

#include "base/sizes.h"
#include "providers/cpu/simd/gemm.h"

namespace ridgeline::cpu {

struct WinogradFilters {
  // `shape` is [outputs, channels, 3, 3]. It alone sets the tile, so that bits depend on no call.
  explicit WinogradFilters(const Sizes& shape);

  int64_t side() const { return tile + 2; }
  int64_t positions() const { return side() * side(); }
  int64_t position_floats(const GemmRoutines& gemm) const {
    return channels * round_up(outputs, gemm.panel_width);
  }

  // One packed channels × outputs matrix for each position. Computed in double precision.
  void pack(const float* weights, const GemmRoutines& gemm, float* packed) const;

  int64_t outputs;
  int64_t channels;
  int64_t tile;  // Output pixels along each side.
};

}  // namespace ridgeline::cpu
