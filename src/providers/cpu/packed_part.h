// One part of a coded weight, such as its codes or its scales, as kernels read it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/view.h"
#include "plan/weight_store.h"

namespace ridgeline::cpu {

// A constant of rank 2, in panels of `width` rows that hold `word` elements of each row in turn.
class PackedPart {
 public:
  PackedPart() = default;
  PackedPart(const Constant& part, int64_t width, int64_t word, int64_t padded_length,
             WeightStore& weights);

  DType dtype() const { return dtype_; }

  // Where an element is. For a type of less than a byte, it must be the first in its byte.
  const std::byte* at(int64_t row, int64_t column) const {
    return bytes_.get() + place(row, column) * bits_ / 8;
  }

  // Copies `count` elements of a row from `column` on, with at least a byte for each.
  void read_row(int64_t row, int64_t column, int64_t count, std::byte* to) const;

 private:
  int64_t place(int64_t row, int64_t column) const {
    return row / width_ * width_ * padded_length_ +
           (column / word_ * width_ + row % width_) * word_ + column % word_;
  }
  void pack_band(int64_t row, int64_t column, const View& band, std::byte* packed) const;
  Permutation permutation(int64_t rows, int64_t length) const;

  DType dtype_ = DType::kUndefined;
  int64_t bits_ = 0;
  int64_t width_ = 1;
  int64_t word_ = 1;
  int64_t padded_length_ = 0;
  WeightStore::Bytes bytes_;
};

}  // namespace ridgeline::cpu
