// GemmRoutines::multiply for any step along the depth: the walk over a block's tiles, and what is
// done before and after each tile's inner loop.
#pragma once

#include "providers/cpu/prefetch.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int64_t kPanelWidth = kPanelWidthOf<float>;

// Where a tile is in its block, and its share of the next panel to prefetch.
struct Tile {
  int64_t row = 0;
  int64_t column = 0;
  const float* panel = nullptr;
  uintptr_t prefetch = 0;  // Not a pointer, as it may run past the weights.
  int64_t prefetch_step = 0;
};

template <int kRows, int kVectors>
HWY_API void finish(const Finish& steps, const Tile& tile, Vec (&sums)[kRows][kVectors]) {
  for (const Finish::Addend& addend : steps.addends) {
    if (addend.data == nullptr) break;
    const float* from = addend.data + tile.row * addend.row_stride + tile.column;
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r, from += addend.row_stride) {
      RIDGELINE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::Add(sums[r][v], load(from + v * kLanes));
    }
  }
  if (!steps.clamps) return;
  const Vec low = splat(steps.low);
  const Vec high = splat(steps.high);
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = at_most(at_least(sums[r][v], low), high);
  }
}

// Asks for the lines of the result and of a residual, `lead` rows below the tile.
template <int kRows, int kVectors>
HWY_API void prefetch_ports(const GemmBlock& block, const Tile& tile) {
  const auto each_line = [&](const float* base, int64_t stride, auto request) HWY_ATTR {
    uintptr_t row = address_of(base, (tile.row + block.lead) * stride + tile.column);
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r, row += stride * sizeof(float)) {
      RIDGELINE_UNROLL
      for (size_t byte = 0; byte < sizeof(Vec) * kVectors; byte += kLine) request(row + byte);
    }
  };
  if (!block.accumulate) {
    each_line(block.out, block.out_stride, [](uintptr_t line) { prefetch_to_write(line); });
  }
  for (const Finish::Addend& addend : block.finish.addends) {
    if (addend.row_stride == 0) continue;
    each_line(addend.data, addend.row_stride, [](uintptr_t line) { prefetch(line); });
  }
}

template <class Step, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const GemmBlock& block, const Tile& tile) {
  const int64_t out_stride = block.out_stride;
  float* out = block.out + tile.row * out_stride + tile.column;
  Vec sums[kRows][kVectors];
  const float* rows[kRows];
  const float* so_far = out;
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r, so_far = opaque(so_far + out_stride)) {
    rows[r] = block.rows[tile.row + r];
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[r][v] = block.accumulate ? load(so_far + v * kLanes) : zero();
    }
  }

  if (block.lead >= 0) prefetch_ports<kRows, kVectors>(block, tile);
  const float* panel = tile.panel;
  uintptr_t ahead = tile.prefetch;
  const int64_t prefetch_step = tile.prefetch_step;
  for (const Segment& segment : block.segments) {
    accumulate_along(rows, segment.offset, segment.length, panel, ahead, prefetch_step, sums,
                     Step());
  }

  finish(block.finish, tile, sums);
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r, out = opaque(out + out_stride)) {
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) store(sums[r][v], out + v * kLanes);
  }
}

using TileFunction = void (*)(const GemmBlock&, const Tile&);

template <class Step, int kVectors>
constexpr TileFunction kTilesOfWidth[kTileRows] = {
    multiply_tile<Step, 1, kVectors>, multiply_tile<Step, 2, kVectors>,
    multiply_tile<Step, 3, kVectors>, multiply_tile<Step, 4, kVectors>,
    multiply_tile<Step, 5, kVectors>, multiply_tile<Step, 6, kVectors>};

template <class Step>
constexpr const TileFunction* kTiles[4] = {kTilesOfWidth<Step, 1>, kTilesOfWidth<Step, 2>,
                                           kTilesOfWidth<Step, HWY_MIN(3, kTileVectors)>,
                                           kTilesOfWidth<Step, kTileVectors>};

// A tile that ends inside a vector works on padded copies of everything that it touches.
template <class Step>
HWY_NOINLINE void multiply_ragged_tile(const GemmBlock& block, const Tile& tile, int64_t rows,
                                       int64_t columns) {
  float copies[3][kTileRows * kPanelWidth];
  const auto copy_in = [&](const float* from, int64_t stride, float* to) HWY_ATTR {
    from += tile.row * stride + tile.column;
    for (int64_t r = 0; r < rows; ++r) {
      for_each_vector(columns, [&](int64_t i, int64_t count) HWY_ATTR {
        store(load_first(from + r * stride + i, count), to + r * kPanelWidth + i);
      });
    }
  };
  GemmBlock padded = block;
  padded.rows = block.rows.subspan(tile.row);
  padded.out = copies[2];
  padded.out_stride = kPanelWidth;
  if (block.accumulate) copy_in(block.out, block.out_stride, padded.out);
  for (size_t i = 0; i < 2; ++i) {
    Finish::Addend& addend = padded.finish.addends[i];
    if (addend.data == nullptr) break;
    copy_in(addend.data, addend.row_stride, copies[i]);
    addend = {copies[i], kPanelWidth};
  }
  kTiles<Step>[columns / kLanes][rows - 1](padded,
                                           {0, 0, tile.panel, tile.prefetch, tile.prefetch_step});
  for (int64_t r = 0; r < rows; ++r) {
    float* to = block.out + (tile.row + r) * block.out_stride + tile.column;
    for_each_vector(columns, [&](int64_t i, int64_t count) HWY_ATTR {
      store_first(load(padded.out + r * kPanelWidth + i), to + i, count);
    });
  }
}

template <class Step>
HWY_API void run_tile(const GemmBlock& block, const Tile& tile, int64_t rows) {
  const int64_t columns = HWY_MIN(kPanelWidth, block.columns - tile.column);
  if (HWY_LIKELY(columns % kLanes == 0)) {
    kTiles<Step>[columns / kLanes - 1][rows - 1](block, tile);
  } else {
    multiply_ragged_tile<Step>(block, tile, rows, columns);
  }
}

template <class Step>
void multiply_block(const GemmBlock& block) {
  // Rows are shared out evenly: a last tile of one or two could not hide the FMA's latency.
  const auto rows = static_cast<int64_t>(block.rows.size());
  const int64_t tiles = (rows + kTileRows - 1) / kTileRows;
  const int64_t least = rows / tiles;
  const int64_t taller = rows % tiles;
  const auto height = [&](int64_t index) { return least + (index < taller ? 1 : 0); };

  Tile tile{.panel = block.panels, .prefetch = reinterpret_cast<uintptr_t>(block.panels)};
  int64_t turns = 0;
  for (const Segment& segment : block.segments) turns += segment.length / kDepthUnroll;

  if (block.rows_first) {
    // The panels are in cache, so the loop prefetches the left rows instead, two tiles ahead.
    const int64_t panels = (block.columns + kPanelWidth - 1) / kPanelWidth;
    const int64_t all_turns = HWY_MAX(turns * panels, 1);
    const int64_t left_bytes = kTileRows * block.left_stride * int64_t{sizeof(float)};
    tile.prefetch_step = HWY_MIN((left_bytes + all_turns - 1) / all_turns, kPrefetchLines * kLine);
    for (int64_t index = 0; index < tiles; tile.row += height(index++)) {
      if (block.upcoming_left != nullptr) {
        tile.prefetch = address_of(block.upcoming_left, tile.row * block.left_stride);
      } else if (block.left_stride > 0) {
        tile.prefetch = address_of(block.rows[tile.row], 2 * kTileRows * block.left_stride);
      }
      tile.panel = block.panels;
      for (tile.column = 0; tile.column < block.columns; tile.column += kPanelWidth) {
        run_tile<Step>(block, tile, height(index));
        tile.panel += block.panel_stride;
        tile.prefetch += turns * tile.prefetch_step;
      }
    }
    return;
  }

  const int64_t step = prefetch_step_for(tiles * (kPanelWidth / Step::kRow));
  for (; tile.column < block.columns; tile.column += kPanelWidth) {
    const bool last = tile.column + kPanelWidth >= block.columns;
    if (block.upcoming != nullptr) {
      tile.prefetch =
          reinterpret_cast<uintptr_t>(last ? block.upcoming : tile.panel + block.panel_stride);
      tile.prefetch_step = step;
    }
    tile.row = 0;
    for (int64_t index = 0; index < tiles; tile.row += height(index++)) {
      run_tile<Step>(block, tile, height(index));
      tile.prefetch += turns * tile.prefetch_step;
    }
    if (!last) tile.panel += block.panel_stride;
  }
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
