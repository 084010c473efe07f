#include "ops/pieces.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "base/dtype.h"

namespace ridgeline::ops {
namespace {

int64_t lines_before(const Sizes& shape, int axis) {
  return element_count(std::span(shape).first(axis));
}

}  // namespace

void copy_run(const Tensor& from, int64_t from_index, const Tensor& to, int64_t to_index,
              int64_t count) {
  if (count == 0) return;
  if (to.dtype() == DType::kString) {
    std::copy_n(from.values<std::string>().begin() + from_index, count,
                to.mutable_values<std::string>().begin() + to_index);
    return;
  }
  const size_t width = dtype_size(to.dtype());
  std::memcpy(static_cast<std::byte*>(to.mutable_data()) + to_index * width,
              static_cast<const std::byte*>(from.data()) + from_index * width, count * width);
}

Tensor piece_of(const Tensor& x, int axis, int64_t start, int64_t length) {
  Sizes shape = x.shape();
  const int64_t whole = std::exchange(shape[axis], length);
  Tensor piece = Tensor::empty(x.dtype(), shape);
  if (piece.size() == 0) return piece;
  const int64_t lines = lines_before(shape, axis);
  const int64_t inner = piece.size() / lines / length;
  for (int64_t line = 0; line < lines; ++line) {
    copy_run(x, (line * whole + start) * inner, piece, line * length * inner, length * inner);
  }
  return piece;
}

Tensor layer_of(const Tensor& x, int axis, int64_t index) {
  Sizes shape = x.shape();
  shape.erase(shape.begin() + axis);
  return piece_of(x, axis, index, 1).reshaped(std::move(shape));
}

Tensor join_pieces(std::span<const Tensor> pieces, int axis, DType dtype, Sizes shape) {
  Tensor whole = Tensor::empty(dtype, std::move(shape));
  if (whole.size() == 0) return whole;
  const int64_t lines = lines_before(whole.shape(), axis);
  int64_t start = 0;
  for (const Tensor& piece : pieces) {
    const int64_t run = piece.size() / lines;
    for (int64_t line = 0; line < lines && run > 0; ++line) {
      copy_run(piece, line * run, whole, line * (whole.size() / lines) + start, run);
    }
    start += run;
  }
  return whole;
}

uint64_t footprint_of(const Tensor& tensor) {
  constexpr uint64_t kBookkeeping = 256;
  uint64_t bytes = kBookkeeping + tensor.byte_size();
  if (tensor.dtype() != DType::kString) return bytes;
  for (const std::string& text : tensor.values<std::string>())
    bytes += sizeof(std::string) + text.size();
  return bytes;
}

}  // namespace ridgeline::ops
