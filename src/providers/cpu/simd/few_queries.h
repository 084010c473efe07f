// The two products of attention for a few rows, with the keys and values read where they lie. As
// in gemm.h, every output is one chain of FMAs from zero, in order.
#pragma once

#include <cstdint>
#include <span>

namespace ridgeline::cpu {

// The keys or the values of one head, each a contiguous row.
struct HeadRows {
  const float* first;
  int64_t stride;
  int64_t count;
  int64_t depth;
  int64_t following = 0;   // Further rows that will be read soon.
  bool announced = false;  // Whether these were the following ones of an earlier call.
};

struct FewQueryRoutines {
  static constexpr int64_t kDepthMultiple = 4;  // Of the keys.

  // out[r·out_stride + j] = queries[r] · key j. Each row of `out` is padded to 16 elements.
  void (*score)(std::span<const float* const> queries, const HeadRows& keys, float* out,
                int64_t out_stride);

  // out[r·out_stride + i] = Σ_j weights[r·weight_stride + j] · value j [i]
  void (*mix)(const float* weights, int64_t weight_stride, int64_t rows, const HeadRows& values,
              float* out, int64_t out_stride);

  static const FewQueryRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
