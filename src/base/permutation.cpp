#include "base/permutation.h"

#include <array>

#include "base/dtype.h"
#include "base/limits.h"
#include "base/view.h"

namespace ridgeline {
namespace {

bool stays_below(const Sizes& shape, int64_t offset, const Sizes& strides, int64_t limit) {
  if (strides.size() != shape.size() || offset < 0 || offset >= limit) return false;
  int64_t room = limit - 1 - offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] < 0 || strides[axis] > kMaxElements) return false;
    if (strides[axis] > 0 && shape[axis] - 1 > room / strides[axis]) return false;
    room -= (shape[axis] - 1) * strides[axis];
  }
  return true;
}

View view_of(DType dtype, const void* data, const Sizes& shape, int64_t offset,
             const Sizes& strides) {
  auto* start = static_cast<std::byte*>(const_cast<void*>(data));
  return {dtype, start + offset * static_cast<int64_t>(dtype_size(dtype)), shape, strides};
}

// Calls `move(index in the tensor, bit in the form)` for each element.
template <class Move>
void for_each_bit_place(const Permutation& permutation, int bits, const Move& move) {
  for (const StridedBlock& block : permutation) {
    const LoopNest nest =
        LoopNest::in_memory_order(block.shape, std::array{block.strides, block.stored_strides});
    const int64_t step = nest.strides[0].back();
    const int64_t stored_step = nest.strides[1].back();
    for (int64_t row = 0, rows = nest.row_count(); row < rows; ++row) {
      const int64_t index = block.offset + nest.row_offset(0, row);
      const int64_t place = block.stored_offset + nest.row_offset(1, row);
      for (int64_t i = 0, length = nest.row_length(); i < length; ++i) {
        move(index + i * step, (place + i * stored_step) * bits);
      }
    }
  }
}

}  // namespace

bool fits(const Permutation& permutation, int64_t size, int64_t stored_size) {
  int64_t left = size;
  for (const StridedBlock& block : permutation) {
    if (std::ssize(block.shape) > kMaxRank) return false;
    int64_t count = 1;
    for (const int64_t length : block.shape) {
      if (length < 1 || length > left / count) return false;
      count *= length;
    }
    left -= count;
    if (left < 0 || !stays_below(block.shape, block.offset, block.strides, size) ||
        !stays_below(block.shape, block.stored_offset, block.stored_strides, stored_size)) {
      return false;
    }
  }
  return left == 0 && size <= stored_size;
}

void permute(const Permutation& permutation, DType dtype, const void* tensor, void* stored) {
  for (const StridedBlock& block : permutation) {
    copy_view(view_of(dtype, tensor, block.shape, block.offset, block.strides),
              view_of(dtype, stored, block.shape, block.stored_offset, block.stored_strides));
  }
}

void unpermute(const Permutation& permutation, DType dtype, const void* stored, void* tensor) {
  for (const StridedBlock& block : permutation) {
    copy_view(view_of(dtype, stored, block.shape, block.stored_offset, block.stored_strides),
              view_of(dtype, tensor, block.shape, block.offset, block.strides));
  }
}

int form_bits(DType dtype) {
  const int bits = dtype_bits(dtype);
  return bits == 2 || bits == 4 ? bits : static_cast<int>(dtype_size(dtype)) * 8;
}

int64_t form_elements(DType dtype, size_t bytes) {
  return static_cast<int64_t>(bytes * 8 / form_bits(dtype));
}

void to_form(const Permutation& permutation, DType dtype, const void* tensor, void* form) {
  const int bits = form_bits(dtype);
  if (bits >= 8) return permute(permutation, dtype, tensor, form);
  const auto* from = static_cast<const uint8_t*>(tensor);
  auto* to = static_cast<uint8_t*>(form);
  for_each_bit_place(permutation, bits, [=](int64_t index, int64_t bit) {
    to[bit >> 3] |= static_cast<uint8_t>((from[index] & ((1 << bits) - 1)) << (bit & 7));
  });
}

void from_form(const Permutation& permutation, DType dtype, const void* form, void* tensor) {
  const int bits = form_bits(dtype);
  if (bits >= 8) return unpermute(permutation, dtype, form, tensor);
  const auto* from = static_cast<const uint8_t*>(form);
  auto* to = static_cast<uint8_t*>(tensor);
  for_each_bit_place(permutation, bits, [=](int64_t index, int64_t bit) {
    to[index] = static_cast<uint8_t>(from[bit >> 3] >> (bit & 7) & ((1 << bits) - 1));
  });
}

}  // namespace ridgeline
