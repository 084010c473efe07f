#include "providers/cpu/port.h"

#include <algorithm>
#include <bit>

#include "base/dtype.h"

namespace ridgeline::cpu {
namespace {

// A row shorter than this costs more to start than to copy.
constexpr int64_t kShortRow = 8;

// Copied column by column, so many rows stay in L1 from one column to the next.
constexpr int64_t kBandRows = 256;

constexpr int64_t kWidestElement = 16;

}  // namespace

Port port_at(const View& view, const LoopNest& nest, size_t operand, int64_t row, int64_t column) {
  const Sizes& strides = nest.strides[operand];
  const int64_t offset = nest.row_offset(operand, row) + column * strides.back();
  return {view.as<std::byte>() + offset * static_cast<int64_t>(dtype_size(view.dtype)),
          strides.size() > 1 ? strides[strides.size() - 2] : 0, strides.back()};
}

void copy_rectangle(const Port& from, const Port& to, int64_t rows, int64_t columns,
                    int64_t width) {
  const bool contiguous = from.column_stride == 1 && to.column_stride == 1;
  const int64_t row_bytes = columns * width;
  if (contiguous && row_bytes <= kWidestElement &&
      std::has_single_bit(static_cast<size_t>(row_bytes)) && from.row_stride % columns == 0 &&
      to.row_stride % columns == 0) {
    return copy_elements(from.data, from.row_stride / columns, to.data, to.row_stride / columns,
                         rows, row_bytes);
  }
  if (columns >= std::min(rows, contiguous ? kShortRow : 2 * kShortRow)) {
    for (int64_t row = 0; row < rows; ++row) {
      copy_elements(from.data + row * from.row_stride * width, from.column_stride,
                    to.data + row * to.row_stride * width, to.column_stride, columns, width);
    }
    return;
  }
  for (int64_t row = 0; row < rows; row += kBandRows) {
    for (int64_t column = 0; column < columns; ++column) {
      copy_elements(from.data + (row * from.row_stride + column * from.column_stride) * width,
                    from.row_stride,
                    to.data + (row * to.row_stride + column * to.column_stride) * width,
                    to.row_stride, std::min(kBandRows, rows - row), width);
    }
  }
}

}  // namespace ridgeline::cpu
