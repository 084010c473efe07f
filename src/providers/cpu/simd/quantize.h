// Between floats, 8-bit codes and the sums of integer products. Every routine gives the bits of the
// operators in ops/quantize.h, on every instruction set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

#include "providers/cpu/simd/byte_gemm.h"
#include "providers/cpu/simd/loops.h"

namespace ridgeline::cpu {

// Rows of contiguous elements.
template <class T>
struct RowsOf {
  T* data = nullptr;
  int64_t stride = 0;
};

struct Bounds {
  bool apply = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

struct Coding {
  float scale = 1;
  int32_t zero = 0;
  bool is_signed = false;
};

// What happens to a block of sums once they are floats, in this order. Steps whose data is null are
// left out, and each array has kSumColumns entries.
struct Rescale {
  const float* scales = nullptr;
  const float* biases = nullptr;
  RowsOf<const float> addend;
  Bounds bounds;

  // Requantize, or Quantize if it `divides`, to the codes of `coding`. Without either the results
  // are floats.
  const float* factors = nullptr;
  bool divides = false;
  Coding coding;

  // Those codes and these are dequantised, added, bounded and quantised again.
  RowsOf<const uint8_t> residual;
  Coding residual_coding;
  Bounds total_bounds;
  Coding total_coding;
};

// It includes 0, and `least` is NaN if any value was.
struct ValueRange {
  float least = 0;
  float greatest = 0;
};

struct QuantizeRoutines {
  // The loop of Quantize, Requantize or DequantizeByte; null for any other operator.
  VectorLoop (*find)(std::string_view op, bool is_signed);

  // The stride of `out` counts bytes. Results may replace their sums.
  void (*rescale)(const int32_t* sums, const Rescale& rescale, RowsOf<std::byte> out, int64_t rows,
                  int64_t columns);

  void (*extend_range)(RowsOf<const float> values, int64_t rows, int64_t columns,
                       ValueRange& range);

  // Makes signed codes unsigned by adding 128. `count` is a multiple of 64.
  void (*flip_signs)(uint8_t* codes, int64_t count);

  uint32_t (*sum_bytes)(const uint8_t* from, int64_t count);

  // sums[r][c] -= row_terms[r] · column_terms[c], for all kSumColumns.
  void (*subtract_outer)(int32_t* sums, const int32_t* row_terms, const int32_t* column_terms,
                         int64_t rows);

  static const QuantizeRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
