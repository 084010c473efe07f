// The walk that GatherElements and ScatterElements share. It pairs each element of a tensor that is
// shaped like the indices with the element of the data that its index chooses.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/view.h"
#include "ops/indexing.h"

namespace ridgeline::cpu {

class IndexedRows {
 public:
  // Part of one pass of the innermost loop. Offsets and steps are in elements.
  struct Row {
    int64_t length;
    int64_t data;  // But for the indexed axis.
    int64_t data_step;
    int64_t index;
    int64_t index_step;
    int64_t paired;
    int64_t paired_step;

    // Whether one index chooses a contiguous run, as where indices were expanded over features.
    bool is_run() const { return index_step == 0 && data_step == 1 && paired_step == 1; }
  };

  IndexedRows(const View& data, int64_t axis, const View& indices, const View& paired)
      : indices_(indices.data),
        wide_(indices.dtype == DType::kInt64),
        size_(data.shape[axis]),
        stride_(data.strides[axis]) {
    std::array strides{data.strides, indices.strides, paired.strides};
    strides[0][axis] = 0;
    nest_ = LoopNest::merged(indices.shape, strides);
  }

  int64_t row_length() const { return nest_.row_length(); }

  // The row that starts at the `first`-th element in row-major order, and stops short of `end`.
  Row row(int64_t first, int64_t end) const {
    return {std::min(end - first, row_length() - first % row_length()),
            nest_.offset(0, first),
            nest_.strides[0].back(),
            nest_.offset(1, first),
            nest_.strides[1].back(),
            nest_.offset(2, first),
            nest_.strides[2].back()};
  }

  // Calls `visit(data offset, paired offset)` for the row's first `count` elements, in order.
  template <class Visitor>
  void visit(const Row& row, int64_t count, const Visitor& visit) const {
    // Copies, which no store of the visitor's can change, stay in registers.
    const auto walk = [=, size = size_, stride = stride_](const auto* indices) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t position = ops::checked_index(indices[row.index + i * row.index_step], size);
        visit(row.data + i * row.data_step + position * stride, row.paired + i * row.paired_step);
      }
    };
    if (wide_) return walk(static_cast<const int64_t*>(indices_));
    walk(static_cast<const int32_t*>(indices_));
  }

 private:
  const void* indices_;
  bool wide_;
  int64_t size_;
  int64_t stride_;
  LoopNest nest_;
};

}  // namespace ridgeline::cpu
