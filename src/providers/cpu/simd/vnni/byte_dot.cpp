#include "providers/cpu/simd/vnni/byte_dot.h"

#include "providers/cpu/simd/byte_tile.h"
#include "providers/cpu/simd/extension.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// The accumulators, one step of the panel and a broadcast must fit the registers.
constexpr int kDotVectors = kVectorRegisters / 8;
constexpr int64_t kDotWidth = kDotVectors * kLanes;
constexpr int64_t kDotStepBytes = kDotWidth * kStepDepth;
constexpr int kDotLines = (kDotStepBytes + kLineBytes - 1) / kLineBytes;

// With `kLines` 1, several tiles share the work of prefetching the next panel.
template <int kRows, int kLines>
HWY_NOINLINE HWY_FLATTEN void dot_tile(const uint8_t* left, int64_t left_stride,
                                       const int8_t* weights, int64_t steps, const int32_t* start,
                                       int32_t* out, uintptr_t ahead, int64_t prefetch_step) {
  const uint8_t* rows[kRows];
  Ints sums[kRows][kDotVectors];
  point_at_rows(left, left_stride, rows);
  load_sums(start, 0, sums);
  for (int64_t step = 0; step < steps; ++step, weights += kDotStepBytes) {
    RIDGELINE_UNROLL
    for (int line = 0; line < kLines; ++line) prefetch(ahead + line * kLineBytes);
    ahead += prefetch_step;
    Ints right[kDotVectors];
    RIDGELINE_UNROLL
    for (int v = 0; v < kDotVectors; ++v) right[v] = load_step(weights, v);
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Ints four = repeat_step(rows[r], step);
      RIDGELINE_UNROLL
      for (int v = 0; v < kDotVectors; ++v) dot_bytes_into(sums[r][v], four, right[v]);
    }
  }
  store_sums(sums, out);
}

void dot_panels(const ByteBlock& block) {
  const int64_t steps = block.slicing.steps;
  const int64_t tiles = (block.rows + kByteTileRows - 1) / kByteTileRows;
  const int64_t prefetch_step = (kDotStepBytes + tiles - 1) / tiles;
  for (int64_t panel = 0; panel < block.panel_count; ++panel) {
    const int8_t* weights = block.panels + panel * steps * kDotStepBytes;
    for_each_tile(block.rows, tiles, [&](auto height, int64_t row, int64_t index) HWY_ATTR {
      const auto tile = tiles < kDotLines ? dot_tile<height(), kDotLines> : dot_tile<height(), 1>;
      tile(block.left + row * block.left_stride, block.left_stride, weights, steps,
           block.start + panel * kDotWidth, block.sums + row * kSumStride + panel * kDotWidth,
           address_of(weights, steps * (kDotStepBytes + index * prefetch_step)), prefetch_step);
    });
  }
}

}  // namespace

constinit const ByteGemmRoutines ByteGemmRoutines::RIDGELINE_ISA{kByteTileRows, kDotWidth,
                                                                 dot_panels, nullptr};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
