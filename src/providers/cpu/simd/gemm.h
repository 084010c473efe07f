// The inner loops of every matrix product: matmul, convolution and attention.
//
// The right operand is packed into panels of `panel_width` columns, each stored row after row and
// padded with zeros. The left one stays where it is, reached through a pointer for each row. Every
// output is one chain of FMAs from zero, in order of depth.
#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/simd/finish.h"

namespace ridgeline::cpu {

// A contiguous piece of every left row, such as one kernel row of a convolution's window.
struct Segment {
  int64_t offset = 0;
  int64_t length = 0;
};

struct GemmBlock {
  std::span<const float* const> rows;
  std::span<const Segment> segments;
  const float* panels = nullptr;  // At the depth where the first segment starts.
  int64_t panel_stride = 0;
  int64_t columns = 0;
  float* out = nullptr;
  int64_t out_stride = 0;
  bool accumulate = false;  // Whether the chains go on from what `out` holds.
  Finish finish;

  // The panel that comes after this block's last. While it works on one panel, the routine
  // prefetches the next. Null if the panels are in cache already.
  const float* upcoming = nullptr;

  // Whether each tile of rows crosses all the panels before the next one starts. That suits shallow
  // products, whose panels stay in cache and whose time goes into writing the result.
  bool rows_first = false;

  // How many rows ahead of a tile its result and residual are prefetched; negative for not at all.
  int64_t lead = -1;

  // Set if the left rows lie back to back, so that those to come can be prefetched.
  int64_t left_stride = 0;

  // Where the rows are a rounded copy, the originals of the next block's are prefetched instead.
  const float* upcoming_left = nullptr;
};

struct GemmRoutines {
  int64_t tile_rows;
  int64_t panel_width;

  void (*multiply)(const GemmBlock& block);

  // Packs `depth` rows of up to panel_width columns.
  void (*pack_panel)(const float* from, int64_t depth_stride, int64_t column_stride, int64_t depth,
                     int64_t columns, float* panel);

  static const GemmRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
