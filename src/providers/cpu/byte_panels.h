// The right operand of an integer product, packed: the panels of simd/byte_gemm.h, then the sum of
// each column, then the schedules. Unsigned codes become signed, less 128.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/permutation.h"
#include "base/view.h"
#include "providers/cpu/byte_schedule.h"

namespace ridgeline::cpu {

// Matrices in a row-major tensor or a view. Their depth runs over the taps, and within each over
// the channels; a matmul has one tap.
struct CodeMatrices {
  // The batch of a matmul's right operand.
  static CodeMatrices of_matmul(const Sizes& shape, const Sizes& strides);
  static CodeMatrices of_filters(const Sizes& shape, int64_t groups);

  int64_t count() const { return starts.row_count() * starts.row_length(); }
  int64_t depth() const { return taps * channels; }

  LoopNest starts;
  int64_t columns;
  int64_t column_stride;
  int64_t channels;
  int64_t channel_stride;
  int64_t taps = 1;  // They lie next to each other.
};

class BytePanels {
 public:
  // Schedules cost more than one product gains by them, so only constants have them.
  BytePanels(const ByteGemmRoutines& gemm, const CodeMatrices& matrices, bool is_constant);

  int64_t matrix_bytes() const { return matrix_bytes_; }
  int64_t panel_count() const { return panel_count_; }
  bool has_schedules() const { return slices_ > 0; }

  // Packs panel `panel` of matrix `matrix` of the codes, into the matrices at `packed`.
  void pack(const CodeMatrices& matrices, const uint8_t* codes, bool is_signed, int64_t matrix,
            int64_t panel, std::byte* packed) const;

  // Where each signed code goes; empty if blocks cannot say so.
  Permutation permutation(const CodeMatrices& matrices) const;

  // The block of one packed matrix from `column` on, which is the first of a panel. It lacks all
  // but its right operand.
  ByteBlock block(const std::byte* matrix, int64_t column, int64_t columns, LeftCodes left) const;
  const int32_t* column_sums(const std::byte* matrix) const;

  // The cycles that a tile saves over all the panels if its codes are below 128. Nothing if a
  // schedule is not safe to follow: those of a compiled model come from its file.
  std::optional<int64_t> saving_below_128(const std::byte* matrix) const;

 private:
  int64_t panel_bytes() const { return slicing_.steps * kStepDepth * width_; }
  int64_t slice_length(int64_t slice) const;
  int64_t schedule_offset(LeftCodes left, int64_t panel, int64_t slice) const;

  int64_t width_;
  int64_t panel_count_;
  Slicing slicing_;
  int64_t slices_;  // Of a panel, if it has schedules.
  int64_t matrix_bytes_;
};

}  // namespace ridgeline::cpu
