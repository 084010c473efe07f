// The tensors that a product and its epilogue touch, seen as one matrix. One axis is its columns,
// and all the others are its rows. With groups, each group's columns form a matrix of their own,
// and these lie one below the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/view.h"
#include "providers/cpu/block_program.h"

namespace ridgeline::cpu {

class PortMatrix {
 public:
  // All the views broadcast to the first. `extra` are further strides over the rows' axes, groups
  // first, that runs must respect.
  PortMatrix(std::vector<const View*> views, int column_axis, int64_t groups, const Sizes& extra);

  int64_t rows() const { return nest_.row_count() * nest_.row_length(); }
  int64_t columns() const { return columns_; }

  // Rows are evenly spaced and share their extra offset only within runs of this many, so a block
  // may not cross from one run into the next.
  int64_t run_length() const { return nest_.strides.back().back() == 0 ? nest_.row_length() : 1; }
  int64_t extra_offset(int64_t row) const { return nest_.offset(views_.size(), row); }

  int64_t row_stride(size_t index = 0) const { return nest_.strides[index].back(); }
  int64_t column_stride(size_t index) const { return column_strides_[index]; }
  Port port(size_t index, int64_t row, int64_t column) const;
  Ports ports(int64_t row, int64_t column) const;

 private:
  std::vector<const View*> views_;
  int64_t columns_;
  Sizes column_strides_;
  LoopNest nest_;
};

}  // namespace ridgeline::cpu
