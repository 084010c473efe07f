#include "providers/cpu/simd/gemm.h"

#include "providers/cpu/simd/gemm_block.h"
#include "providers/cpu/simd/transpose4.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

void pack_columns(const float* from, int64_t depth_stride, int64_t column_stride, int64_t depth,
                  int64_t columns, float* panel) {
  if (columns < kPanelWidth) std::memset(panel, 0, depth * kPanelWidth * sizeof(float));
  if (column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k, from += depth_stride, panel += kPanelWidth) {
      for_each_vector(columns, [&](int64_t i, int64_t count)
                                   HWY_ATTR { store(load_first(from + i, count), panel + i); });
    }
  } else if (depth_stride == 1) {
    transpose(from, column_stride, panel, kPanelWidth, columns, depth);
  } else {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < columns; ++i) {
        panel[k * kPanelWidth + i] = from[k * depth_stride + i * column_stride];
      }
    }
  }
}

}  // namespace

constinit const GemmRoutines GemmRoutines::RIDGELINE_ISA{
    kTileRows, kPanelWidth, multiply_block<PlainStep<float>>, pack_columns};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
