// A strided matrix of floats or doubles, as the routines of linear algebra read it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ridgeline::cpu {

struct Matrix {
  const void* data = nullptr;
  bool is_double = true;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix transposed() const { return {data, is_double, columns, rows, column_stride, row_stride}; }

  Matrix block(int64_t row, int64_t height, int64_t column, int64_t width) const {
    const int64_t offset = (row * row_stride + column * column_stride) * (is_double ? 8 : 4);
    return {static_cast<const std::byte*>(data) + offset,
            is_double,
            height,
            width,
            row_stride,
            column_stride};
  }

  Matrix band(int64_t row, int64_t height) const { return block(row, height, 0, columns); }
};

}  // namespace ridgeline::cpu
