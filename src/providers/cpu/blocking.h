// How a matrix product is cut into tasks and cache blocks. No choice here changes a result's bits.
#pragma once

#include <cstdint>

#include "device/tuning.h"
#include "providers/cpu/simd/gemm.h"

namespace ridgeline::cpu {

// `count` products of rows × depth by depth × columns.
struct ProductShape {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

// A task is one block of rows by one block of columns, through the whole depth.
struct Blocking {
  int64_t row_blocks = 1;     // Even shares of the rows, none above kMaxBlockRows.
  int64_t column_blocks = 1;  // Even shares of the panels.
  int64_t depth = 1;          // The most that one pass over a block takes.
  bool rows_first = false;    // These two as in GemmBlock.
  int64_t lead = 0;
};

Blocking choose_blocking(const ProductShape& shape, const GemmRoutines& gemm, const Device& device,
                         int threads);

}  // namespace ridgeline::cpu
