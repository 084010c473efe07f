// How the products of one node multiply: plainly, or with operands that are rounded first. The
// drivers of matmul, convolution and attention see only this, so each serves every precision.
//
// Operands are counted in words, which the routines address as floats. A word holds one element of
// the depth, or two on the bf16 unit.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/sizes.h"
#include "plan/kernel.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/rounding.h"
#include "ridgeline/precision.h"

namespace ridgeline::cpu {

// Right operands that lie one after another in a constant. The depth runs over the taps, and within
// each over the channels. All but `count` are of one operand.
struct RightOperands {
  int64_t count;
  int64_t taps;
  int64_t channels;
  int64_t columns;
  int64_t channel_stride;  // The taps' is 1.
  int64_t column_stride;
};

class Arithmetic {
 public:
  // `native` is for a kernel that runs on the bf16 unit.
  Arithmetic(const Node& node, const Device& device, bool native);

  const GemmRoutines& gemm() const { return gemm_; }
  bool rounds() const { return round_rows_ != nullptr; }

  int64_t words(int64_t depth) const { return layout_ == kPairs ? (depth + 1) / 2 : depth; }

  // Floats in one row of a panel, and in all the panels of an operand that is `words` deep.
  int64_t panel_row() const { return has_half_rows() ? gemm_.panel_width / 2 : gemm_.panel_width; }
  int64_t packed_floats(int64_t words, int64_t columns) const {
    return ceil_div(columns, gemm_.panel_width) * words * panel_row();
  }

  // Turns rows of `length` floats into left rows of words(length). Only if it rounds.
  void round_rows(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                  int64_t rows, int64_t length) const {
    round_rows_(from, from_stride, to, to_stride, rows, length);
  }

  // As GemmRoutines::pack_panel, for an operand that a run computes.
  void pack_panel(const float* from, int64_t depth_stride, int64_t column_stride, int64_t depth,
                  int64_t columns, float* panel) const;

  // The panels of a constant operand, each tap padded to whole words. Only if it rounds.
  WeightStore::Bytes packed(const Constant::Pointer& weight, RightOperands shape,
                            WeightStore& store) const;

 private:
  enum PanelLayout : uint8_t { kFloats, kFp16Rows, kBf16Rows, kPairs };

  bool has_half_rows() const { return layout_ == kFp16Rows || layout_ == kBf16Rows; }
  Permutation permutation(const RightOperands& shape) const;

  Precision precision_;
  GemmRoutines gemm_;
  RoundRows round_rows_ = nullptr;
  PanelLayout layout_ = kFloats;
};

// `spec` for the float32 units, and its twin that runs nodes with a bf16 rounding on that unit.
KernelSpecs plain_and_native(KernelSpec spec);

// The same, for an executor and a scratch plan whose constructors take `native` last.
template <class Loaded, class Scratch>
KernelSpecs plain_and_native(const KernelSpec& spec) {
  KernelSpecs specs = plain_and_native(spec);
  for (KernelSpec& each : specs) {
    const bool native = !each.extension.empty();
    each.load = [native](const LoadContext& context) -> std::unique_ptr<Executor> {
      return std::make_unique<Loaded>(context, native);
    };
    each.scratch_bytes = [native](const Chain& chain, const Operands& operands,
                                  const Device& device, int threads) {
      return Scratch(chain, operands, device, threads, native).bytes();
    };
  }
  return specs;
}

}  // namespace ridgeline::cpu
