#include "base/permutation.h"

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

}  // namespace ridgeline
