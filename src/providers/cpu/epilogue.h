// The elementwise program that follows a matmul or convolution, applied while the result is hot.
// Its leading additions and clamps run in the tile's registers, and the rest on the finished block.
// Both ways give the same bits.
#pragma once

#include <optional>
#include <vector>

#include "plan/kernel.h"
#include "providers/cpu/block_program.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/simd/finish.h"

namespace ridgeline::cpu {

class Epilogue {
 public:
  // The chain is a product of two inputs, alone or followed by an Elementwise node.
  explicit Epilogue(const LoadContext& context);

  static bool accepts(const Chain& chain);
  static int64_t scratch_bytes(const Chain& chain);  // For one member.

  // `spec`, which runs a product alone, and its twin that runs an epilogue too.
  static void declare(KernelSpec spec, KernelSpecs& specs);

 private:
  friend class Result;

  void split(const Program& program, const Device& device);

  int product_input_ = -1;  // Of the program.
  std::optional<BlockProgram> whole_;
  std::optional<BlockProgram> rest_;  // What is left after `finish_`, if anything.
  Finish finish_;
  std::vector<int> addend_inputs_;
};

// A call's outputs and epilogue operands, seen as one matrix. One axis is its columns, and all the
// others are its rows. With groups, each group's columns form a matrix of their own, and these lie
// one below the other.
class Result {
 public:
  // `extra` are further strides over the rows' axes, groups first, that runs must respect.
  Result(const Epilogue& epilogue, const Call& call, int column_axis, int64_t groups = 1,
         const Sizes& extra = {});

  int64_t rows() const { return nest_.row_count() * nest_.row_length(); }
  int64_t columns() const { return columns_; }

  // Rows are evenly spaced and share their extra offset only within runs of this many, so a block
  // may not cross from one run into the next.
  int64_t run_length() const { return nest_.strides.back().back() == 0 ? nest_.row_length() : 1; }
  int64_t extra_offset(int64_t row) const { return nest_.offset(ports_.size(), row); }

  // Where products accumulate.
  float* data(int64_t row, int64_t column) const;
  int64_t row_stride() const { return nest_.strides[0].back(); }

  Finish finish(int64_t row, int64_t column) const;

  // Runs the rest of the epilogue on a block to which finish() has been applied.
  void complete(int64_t row, int64_t rows, int64_t column, int64_t columns,
                std::byte* scratch) const;

 private:
  struct Operand {
    const View* view;
    int64_t column_stride;
  };

  Port port(size_t index, int64_t row, int64_t column) const;

  const Epilogue& epilogue_;
  size_t output_count_;
  int64_t columns_;
  std::vector<Operand> ports_;  // As the program numbers them.
  LoopNest nest_;
  bool finishes_in_registers_ = true;
};

}  // namespace ridgeline::cpu
