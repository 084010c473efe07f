// A core reads four distant streams a third faster than one, as more misses are then in flight. The
// hardware foresees them all, and asking for lines as well only slows it down.
#include "providers/cpu/simd/streamed.h"

#include "providers/cpu/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int64_t kStreamedWidth = kPanelWidthOf<float>;
constexpr int kMaxStreams = 4;

// As many as the registers of a tile can hold sums for.
constexpr int streams_for(int64_t rows) { return HWY_MIN(kMaxStreams, kTileRows / rows); }

HWY_API Vec with_finish(Vec sum, const Finish& steps, int64_t row, int64_t column) {
  for (const Finish::Addend& addend : steps.addends) {
    if (addend.data == nullptr) break;
    sum = hn::Add(sum, load(addend.data + row * addend.row_stride + column));
  }
  return steps.clamps ? at_most(at_least(sum, splat(steps.low)), splat(steps.high)) : sum;
}

// Multiplies by the panels `first`, `first` + `step` and so on, side by side.
template <int kRows, int kStreams>
HWY_NOINLINE void stream_panels(const GemmBlock& block, int64_t first, int64_t step) {
  constexpr int kColumns = kStreams * kTileVectors;
  Vec sums[kRows * kColumns];
  const float* rows[kRows];
  RIDGELINE_UNROLL
  for (Vec& sum : sums) sum = zero();
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) rows[r] = block.rows[r] + block.segments[0].offset;

  const float* panel = block.panels + first * block.panel_stride;
  const int64_t apart = step * block.panel_stride;
  const int64_t depth = block.segments[0].length;
  for (int64_t k = 0; k < depth; ++k, panel += kStreamedWidth) {
    RIDGELINE_UNROLL
    for (int c = 0; c < kColumns; ++c) {
      const Vec right = load(panel + c / kTileVectors * apart + c % kTileVectors * kLanes);
      RIDGELINE_UNROLL
      for (int r = 0; r < kRows; ++r)
        multiply_into(sums[r * kColumns + c], splat(rows[r][k]), right);
    }
  }
  float results[kRows * kColumns * kLanes];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kColumns; ++i) store(sums[i], results + i * kLanes);
  for (int i = 0; i < kRows * kColumns; ++i) {
    const int64_t row = i / kColumns;
    const int64_t column =
        (first + i % kColumns / kTileVectors * step) * kStreamedWidth + i % kTileVectors * kLanes;
    store(with_finish(load(results + i * kLanes), block.finish, row, column),
          block.out + row * block.out_stride + column);
  }
}

constexpr decltype(&stream_panels<1, 1>) kStreamTiles[StreamedRoutines::kMaxRows][kMaxStreams] = {
    {stream_panels<1, 1>, stream_panels<1, 2>, stream_panels<1, 3>, stream_panels<1, 4>},
    {stream_panels<2, 1>, stream_panels<2, 2>, stream_panels<2, 3>},
    {stream_panels<3, 1>, stream_panels<3, 2>}};

// Each stream is a run of neighbouring panels. The last may be shorter than the others.
void multiply_streamed(const GemmBlock& block) {
  const auto rows = static_cast<int64_t>(block.rows.size());
  const int64_t panels = block.columns / kStreamedWidth;
  const int64_t length = (panels + streams_for(rows) - 1) / streams_for(rows);
  for (int64_t first = 0; first < length; ++first) {
    kStreamTiles[rows - 1][(panels - first - 1) / length](block, first, length);
  }
}

}  // namespace

constinit const StreamedRoutines StreamedRoutines::RIDGELINE_ISA{multiply_streamed};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
