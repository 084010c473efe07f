// The threaded, cache-blocked integer product behind matmul and convolution.
//
// The routines multiply unsigned codes a by signed ones b, so the zero points are taken out apart:
// Σ(a - za)(b - zb) = Σab - za·Σb - zb·Σ(a - za). The second term is known for each column from
// packing, and the third is needed only where the weights have a zero point.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "providers/cpu/byte_panels.h"
#include "providers/cpu/integer_epilogue.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

// What one member needs for blocks of at most `rows` rows.
struct ByteScratch {
  ByteScratch(ScratchPlan& plan, const Chain& chain, const Operands& operands,
              const CodeMatrices& right, const Device& device, int threads);

  int64_t rows;
  int64_t left_stride;
  ScratchPlan::Part left;
  ScratchPlan::Part row_terms;
  int64_t most_top_bits;
  ScratchPlan::Part top_bits;
  ScratchPlan::Part held;  // Says what the three above hold.
  ScratchPlan::Part epilogue;
};

// Its types and zero points are those of the call's first four inputs.
struct ByteProduct {
  const uint8_t* left = nullptr;
  LoopNest left_rows;             // Where in `left` each of the result's rows starts.
  std::vector<Segment> segments;  // The parts of such a row, in order of depth.
  const BytePanels& panels;
  const std::byte* right = nullptr;  // A row's own matrix is the Result::extra_offset()-th.
  int64_t saving_below_128 = 0;      // As BytePanels gives it.
  bool has_groups = false;           // Whether each matrix has right zero points of its own.

  // Optional. It is told of each block of results.
  std::function<void(const IntegerResult::Block& block, int member)> finished;
};

void multiply(const ByteProduct& product, const IntegerResult& result, const ByteGemmRoutines& gemm,
              const Device& device, const Call& call, const ByteScratch& scratch);

}  // namespace ridgeline::cpu
