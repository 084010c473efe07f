#include "providers/cpu/simd/transpose.h"

#include "providers/cpu/simd/transpose4.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

void transpose_block(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  // Three planes into pixels is how nearly every image model starts.
  int64_t j = 0;
  if (rows == 3 && to_stride == 3) {
    for (; j + kLanes <= columns; j += kLanes) {
      hn::StoreInterleaved3(load(from + j), load(from + from_stride + j),
                            load(from + 2 * from_stride + j), kF32, to + 3 * j);
    }
  }
  transpose(from + j, from_stride, to + j * to_stride, to_stride, rows, columns - j);
}

}  // namespace

constinit const TransposeRoutines TransposeRoutines::RIDGELINE_ISA{transpose_block};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
