// Operators that pick elements by int32 or int64 indices, as ONNX defines them. A negative index
// counts from the end.
#pragma once

#include <cstdint>

#include "graph/builder.h"

namespace ridgeline::ops {

extern const Op kGather;          // (data, indices); integer "axis".
extern const Op kGatherElements;  // (data, indices); integer "axis".
extern const Op kGatherND;        // (data, indices); integer "batch_dims".

[[noreturn]] void fail_index(int64_t index, int64_t size);

// The position that `index` means on an axis of `size`. Throws InputError if it has none.
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail_index(index, size);
  return index < 0 ? index + size : index;
}

}  // namespace ridgeline::ops
