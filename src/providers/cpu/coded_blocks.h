// How the products with a coded weight are cut into tasks, and how a task ends.
#pragma once

#include <cstddef>
#include <cstdint>

#include "providers/cpu/epilogue.h"

namespace ridgeline::cpu {

// A task of a product: rows of one run of its Result, by whole panels.
struct CodedBlock {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

// Cuts a product into blocks that start at multiples of these steps.
class CodedBlocks {
 public:
  struct Limits {
    int64_t row_step;
    int64_t column_step;
    int64_t row_bytes;  // Of each left row, that must stay in L2 while a block crosses its columns.
  };

  CodedBlocks(const Result& result, int64_t depth, const Limits& limits, const Device& device,
              int threads);

  int64_t count() const { return runs_ * row_blocks_ * column_blocks_; }
  CodedBlock operator[](int64_t task) const;

 private:
  Limits limits_;
  int64_t rows_;
  int64_t columns_;
  int64_t runs_;
  int64_t row_blocks_;
  int64_t column_blocks_;
};

// Where each of a product's left rows starts.
LoopNest left_rows_of(const Call& call);

// Runs the whole epilogue on a block of finished sums.
void finish_block(const Result& result, const CodedBlock& block, const Device& device,
                  std::byte* scratch);

}  // namespace ridgeline::cpu
