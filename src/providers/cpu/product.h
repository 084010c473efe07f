// The threaded, cache-blocked matrix product behind matmul and convolution.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "providers/cpu/arithmetic.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

// Floats in a packed right operand.
inline int64_t packed_size(const GemmRoutines& gemm, int64_t depth, int64_t columns) {
  return depth * round_up(columns, gemm.panel_width);
}

// Where packing puts each element of `count` right operands that lie one after another. An
// operand's depth runs over the axes of `depth`, and these are its strides.
Permutation panel_permutation(const GemmRoutines& gemm, int64_t count, const Sizes& depth,
                              const Sizes& depth_strides, int64_t columns, int64_t column_stride);

// Each member's rounded copy of the block of left rows that it works on. It is made once for all
// the block's columns, and is still in cache when they read it.
struct RoundedBlocks {
  RoundedBlocks(ScratchPlan& plan, const Arithmetic& arithmetic, int64_t rows, int64_t length,
                const Device& device, int threads);

  int64_t length;     // Of an original row.
  int64_t stride;     // Between the copies of rows.
  int64_t most_rows;  // Whole tiles of them.
  ScratchPlan::Part copy;
  ScratchPlan::Part first_row;  // Of the block that a member holds.
};

struct Product {
  const float* left = nullptr;
  LoopNest left_rows;             // Where in `left` each of the result's rows starts.
  std::vector<Segment> segments;  // The parts of such a row, in order of depth.
  const float* right = nullptr;   // Packed. A row's own matrix is at its Result::extra_offset().

  // Set if the left rows are still to be rounded. There is then one segment, of their words.
  const RoundedBlocks* rounding = nullptr;

  // Set if the left rows are not where `left_rows` says. It finds those from the first given on.
  std::function<void(int64_t first, std::span<const float*> rows)> find_rows;
};

// `epilogue_scratch` has a copy for each member.
void multiply(const Product& product, const Result& result, const Arithmetic& arithmetic,
              const Device& device, const Call& call, const ScratchPlan::Part& epilogue_scratch);

}  // namespace ridgeline::cpu
