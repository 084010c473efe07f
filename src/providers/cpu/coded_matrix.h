// A matrix of codes with its scales and zero points, packed into the panels of simd/coded.h and no
// larger than in the file but for their padding. The codes' rows are a product's columns.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "graph/coded_weight.h"
#include "plan/kernel.h"
#include "providers/cpu/packed_part.h"
#include "providers/cpu/simd/coded.h"
#include "providers/cpu/simd/rounding.h"

namespace ridgeline::cpu {

class CodedMatrix {
 public:
  // The depth is padded with zero codes to a multiple of this.
  static constexpr int64_t kDepthStep = 32;

  // With a `width` of 1, each row of codes is contiguous and there are no strips.
  CodedMatrix(const CodedWeight& weight, int64_t width, const LoadContext& context);

  // The weight behind input `port` of the chain's first node, if it is a matrix of codes that are
  // transposed as given; else null.
  static const CodedWeight* of(const Chain& chain, size_t port, bool transposed);

  // Floats of scratch for strip() and values() of up to `depth`.
  static int64_t scratch_floats(const CodedWeight& weight, int64_t depth);

  // Whether vectors can decode it. If not, there is only values().
  static bool has_strips(const CodedWeight& weight);

  int64_t word() const { return word_; }

  // Of the panel that starts at row `row`. `start` is a multiple of kDepthStep, and `depth` is
  // rounded up to whole words.
  CodedStrip strip(int64_t row, int64_t start, int64_t depth, float* scratch) const;

  // The exact values of a part of one row. `to` has room for a multiple of kCodedPanel.
  void values(int64_t row, int64_t start, int64_t count, float* to, float* scratch) const;

  // Rounds decoded values in place, if the weight's are rounded to 16 bits.
  void round(float* values, int64_t count) const;

 private:
  // Turns elements of one type into floats.
  class Widener {
   public:
    Widener() = default;
    Widener(DType dtype, float factor, const CodedRoutines& routines);

    // Both sides have room for a multiple of kCodedPanel.
    void operator()(const std::byte* from, int64_t count, float* to) const;
    bool is_idle() const { return dtype_ == DType::kFloat32 && factor_ == 1; }

   private:
    DType dtype_ = DType::kUndefined;
    float factor_ = 1;
    const CodedRoutines* routines_ = nullptr;
    std::vector<float> table_;  // For types of a byte that no routine takes.
  };

  // Scales or zero points.
  struct Parameter {
    PackedPart packed;  // Of no type if all are `same`.
    Widener widen;
    std::array<float, kCodedPanel> same{};

    bool varies() const { return packed.dtype() != DType::kUndefined; }
    const float* of_panel(int64_t row, int64_t first, int64_t count, float* scratch) const;
    void of_row(int64_t row, int64_t first, int64_t count, float* to, std::byte* scratch) const;
  };

  Parameter parameter(const Constant::Pointer& part, float fallback, float factor, int64_t width,
                      WeightStore& weights) const;

  const CodedWeight& weight_;
  const CodedRoutines& routines_;
  const RoundingRoutines& rounding_;
  int64_t word_;
  int64_t block_;
  PackedPart codes_;
  Widener widen_codes_;
  Parameter scales_;
  Parameter zero_points_;
  bool has_exact_offsets_ = false;
};

}  // namespace ridgeline::cpu
