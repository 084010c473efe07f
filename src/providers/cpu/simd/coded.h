// The inner loops of products in float32 with a weight that stays in its codes.
//
// A panel is 32 columns of the weight. It holds a word for each column, then the next word for
// each, and so on. A word is 32 bits of consecutive codes as the file has them, or one 16-bit
// float. So a vector's lanes are columns, and every output is one chain of FMAs in order of depth,
// with the bits that a product with the widened weight has.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ridgeline/dtype.h"

namespace ridgeline::cpu {

// Four vectors of AVX2: the chains that one row needs to hide the latency of an FMA.
inline constexpr int64_t kCodedPanel = 32;

// Some of the depth of one panel.
struct CodedStrip {
  DType dtype;
  const std::byte* codes;
  int64_t depth;    // Whole words.
  int64_t block;    // Codes that share a scale; whole words too.
  int64_t skipped;  // Of the first block, ahead of the strip.

  // A float for each column of each block. A step of 0 gives all blocks the same.
  const float* scales;
  const float* zero_points;
  int64_t zero_step;

  // Whether every zero point times its scale is exact, which saves a subtraction.
  bool has_exact_offsets;
};

struct CodedRoutines {
  // The strip's values as a product's panels of `width` columns, which start `stride` floats apart.
  void (*decode)(const CodedStrip& strip, float* panels, int64_t width, int64_t stride);

  // One row times the strip, which is decoded in registers. Writes kCodedPanel sums.
  void (*multiply_row)(const CodedStrip& strip, const float* row, float* sums);

  // From uint8, float16 or bfloat16. `count` is a multiple of kCodedPanel.
  void (*widen)(DType dtype, const void* from, int64_t count, float* to);

  static const CodedRoutines avx512, avx2, baseline, neon;
};

// The codes that decode() and multiply_row() take.
constexpr bool has_vector_decoder(DType dtype) {
  using enum DType;
  return dtype == kUint2 || dtype == kInt2 || dtype == kUint4 || dtype == kInt4 ||
         dtype == kUint8 || dtype == kInt8 || dtype == kFloat4E2M1 || dtype == kFloat16 ||
         dtype == kBFloat16 || (dtype >= kFloat8E4M3FN && dtype <= kFloat8E5M2FNUZ);
}

}  // namespace ridgeline::cpu
