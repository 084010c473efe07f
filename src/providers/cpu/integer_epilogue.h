// The elementwise program that follows an integer product, applied to each block of sums while it
// is in L1. The usual start of such a program (scale, bias, bounds, requantisation and a quantised
// residual sum) runs as one loop, and the rest on BlockProgram. Both ways give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "plan/kernel.h"
#include "providers/cpu/block_program.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/port_matrix.h"
#include "providers/cpu/simd/quantize.h"

namespace ridgeline::cpu {

// The codes and their zero points.
inline constexpr size_t kIntegerProductInputs = 4;

class IntegerEpilogue {
 public:
  // The chain is an integer product, which an Elementwise node may follow.
  IntegerEpilogue(const LoadContext& context, int column_axis);

  static bool accepts(const Chain& chain);

  // For one member and blocks of `rows` rows. The sums come first.
  static int64_t scratch_bytes(const Chain& chain, int64_t rows);

  // `spec`, which runs a product alone, and its twin that runs an epilogue too.
  static void declare(KernelSpec spec, KernelSpecs& specs);

 private:
  friend class IntegerResult;
  class Matcher;

  static constexpr int kNone = -1;

  // Registers of the program that are inputs or literals.
  struct CodingOperands {
    int scale = kNone;
    int zero = kNone;
  };
  struct Operands {
    int integer_bias = kNone;
    int scales = kNone;
    int biases = kNone;
    int addend = kNone;
    CodingOperands requantized;  // Its scale is the factor.
    int own_scale = kNone;
    int residual = kNone;
    CodingOperands residual_coding;
    CodingOperands total;
  };

  const QuantizeRoutines& routines_;
  const Program* program_ = nullptr;
  int column_axis_;
  int product_input_ = 0;
  bool rescales_ = false;
  bool divides_ = false;
  Operands operands_;
  Bounds bounds_;
  Bounds total_bounds_;
  std::optional<BlockProgram> rest_;
  int64_t rescaled_width_ = sizeof(int32_t);
};

// A call's outputs and epilogue operands, as the program numbers them.
class IntegerResult : public PortMatrix {
 public:
  // Blocks have at most kSumColumns columns.
  struct Block {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
  };

  IntegerResult(const IntegerEpilogue& epilogue, const Call& call, int64_t groups = 1,
                const Sizes& extra = {});

  // What the block's sums start from, for each of kSumColumns.
  void start(const Block& block, int32_t* terms) const;

  // Asks for the lines of the block's codes, and of a residual's, which its rows touch too sparsely
  // for the hardware to foresee.
  void prefetch_codes(const Block& block) const;

  // Writes the results for the sums at the start of `scratch`.
  void complete(const Block& block, std::byte* scratch) const;

 private:
  Port operand(int reg, const Block& block) const;
  Coding coding(const IntegerEpilogue::CodingOperands& operands, const Block& block) const;
  const void* by_column(int reg, const Block& block, void* array) const;
  Port contiguous(int reg, const Block& block, std::byte* room) const;
  void rescale(const Block& block, std::byte* scratch, const Port& to) const;

  const IntegerEpilogue& epilogue_;
  size_t output_count_;
};

// The one element of a zero point, or that for a column.
inline int32_t code_at(const void* codes, DType dtype, int64_t index = 0) {
  return dtype == DType::kInt8 ? int32_t{static_cast<const int8_t*>(codes)[index]}
                               : int32_t{static_cast<const uint8_t*>(codes)[index]};
}

inline int32_t code_at(const View& zero, int64_t column = 0) {
  return code_at(zero.data, zero.dtype, zero.rank() == 0 ? 0 : column * zero.strides[0]);
}

}  // namespace ridgeline::cpu
