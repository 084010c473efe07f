#include "providers/cpu/product.h"

#include <array>
#include <utility>

#include "base/checkpoint.h"
#include "providers/cpu/blocking.h"

namespace ridgeline::cpu {
namespace {

// One pass over a block: whole or cut segments that add up to at most the blocking's depth.
struct Pass {
  int64_t start = 0;  // In the depth.
  std::vector<Segment> segments;
};

std::vector<Pass> passes_of(std::span<const Segment> segments, int64_t most) {
  std::vector<Pass> passes(1);
  int64_t done = 0;
  for (Segment rest : segments) {
    while (rest.length > 0) {
      if (done - passes.back().start == most) passes.push_back({done});
      const int64_t length = std::min(rest.length, passes.back().start + most - done);
      passes.back().segments.push_back({rest.offset, length});
      rest = {rest.offset + length, rest.length - length};
      done += length;
    }
  }
  return passes;
}

// Where a task's block lies.
struct Block {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
  const float* panels;
};

// Rounding a block of this many floats leaves it in L1, for a product whose weights are resident.
constexpr int64_t kResidentBlockFloats = 6144;

// With fewer tiles of rows than this, a block would not pay for streaming the panels.
constexpr int64_t kMinRoundedTiles = 8;

// Cuts the rows finely enough for the members' copies.
void fit_rounded_blocks(Blocking& blocking, const RoundedBlocks& rounding, int64_t tiles,
                        int64_t tile_rows, int threads) {
  int64_t most = rounding.most_rows / tile_rows;
  if (blocking.rows_first) {
    most = std::min(most,
                    std::max(kResidentBlockFloats / rounding.stride / tile_rows, kMinRoundedTiles));
  }
  const int64_t needed = ceil_div(tiles, most);
  if (blocking.row_blocks < needed)
    blocking.row_blocks = std::min(tiles, round_up(needed, threads));
}

// Calls `body(first, count)` for each run of evenly spaced left rows in the block.
template <class Body>
void for_left_runs(const Product& product, const Block& block, const Body& body) {
  const LoopNest& nest = product.left_rows;
  for_patches(nest, block.row, block.row + block.rows, [&](const Patch& patch) {
    for (int64_t r = patch.row; r < patch.row + patch.rows; ++r) {
      body(product.left + nest.row_offset(0, r) + patch.column * nest.strides[0].back(),
           patch.columns);
    }
  });
}

void find_left_rows(const Product& product, const Block& block, const float** rows) {
  if (product.find_rows) return product.find_rows(block.row, {rows, rows + block.rows});
  const int64_t step = product.left_rows.strides[0].back();
  for_left_runs(product, block, [&](const float* first, int64_t count) {
    for (int64_t i = 0; i < count; ++i) *rows++ = first + i * step;
  });
}

void round_left_rows(const Product& product, const Block& block, const Arithmetic& arithmetic,
                     std::byte* scratch, int member, const float** rows) {
  const RoundedBlocks& rounding = *product.rounding;
  auto* copy = rounding.copy.in<float>(scratch, member);
  for (int64_t r = 0; r < block.rows; ++r) rows[r] = copy + r * rounding.stride;
  if (std::exchange(*rounding.first_row.in<int64_t>(scratch, member), block.row) == block.row)
    return;
  for_left_runs(product, block, [&](const float* first, int64_t count) {
    arithmetic.round_rows(first, product.left_rows.strides[0].back(), copy, rounding.stride, count,
                          rounding.length);
    copy += count * rounding.stride;
  });
}

}  // namespace

Permutation panel_permutation(const GemmRoutines& gemm, int64_t count, const Sizes& depth,
                              const Sizes& depth_strides, int64_t columns, int64_t column_stride) {
  const int64_t width = gemm.panel_width;
  const int64_t rows = element_count(depth);
  const Sizes row_steps = row_major_strides(depth);
  const auto panels = [&](int64_t first, int64_t number, int64_t filled) {
    StridedBlock block{{count, number, filled},
                       first * width * column_stride,
                       {rows * columns, width * column_stride, column_stride},
                       first * width * rows,
                       {packed_size(gemm, rows, columns), width * rows, 1}};
    for (size_t axis = 0; axis < depth.size(); ++axis) {
      block.shape.push_back(depth[axis]);
      block.strides.push_back(depth_strides[axis]);
      block.stored_strides.push_back(row_steps[axis] * width);
    }
    return block;
  };
  Permutation permutation;
  if (columns >= width) permutation.push_back(panels(0, columns / width, width));
  if (columns % width != 0) permutation.push_back(panels(columns / width, 1, columns % width));
  return permutation;
}

RoundedBlocks::RoundedBlocks(ScratchPlan& plan, const Arithmetic& arithmetic, int64_t rows,
                             int64_t length, const Device& device, int threads)
    // An odd number of lines, so that a tile's rows fall into different cache sets.
    : length(length), stride((ceil_div(arithmetic.words(length), 16) | 1) * 16) {
  const int64_t tile_rows = arithmetic.gemm().tile_rows;
  const int64_t tiles = 2 * device.l2_bytes / (stride * tile_rows * int64_t{sizeof(float)});
  most_rows = std::clamp(tiles, kMinRoundedTiles, kMaxBlockRows / tile_rows) * tile_rows;
  copy = plan.add<float>(std::min(rows, most_rows) * stride, threads);
  first_row = plan.add<int64_t>(1, threads);
}

void multiply(const Product& product, const Result& result, const Arithmetic& arithmetic,
              const Device& device, const Call& call, const ScratchPlan::Part& epilogue_scratch) {
  const GemmRoutines& gemm = arithmetic.gemm();
  const int threads = call.team.threads();
  ProductShape shape{result.rows() / result.run_length(), result.run_length(), result.columns(), 0};
  for (const Segment& segment : product.segments) shape.depth += segment.length;
  Blocking blocking = choose_blocking(shape, gemm, device, threads);
  const std::vector<Pass> passes = passes_of(product.segments, blocking.depth);
  const int64_t width = gemm.panel_width;
  const int64_t tiles = ceil_div(shape.rows, gemm.tile_rows);
  const int64_t panels = ceil_div(shape.columns, width);
  const int64_t panel_row = arithmetic.panel_row();
  if (product.rounding != nullptr) {
    fit_rounded_blocks(blocking, *product.rounding, tiles, gemm.tile_rows, threads);
    for (int member = 0; member < threads; ++member) {
      *product.rounding->first_row.in<int64_t>(call.scratch, member) = -1;
    }
  }
  const int64_t tasks = shape.count * blocking.row_blocks * blocking.column_blocks;

  const int64_t step = product.left_rows.strides[0].back();
  const int64_t length = product.rounding != nullptr ? product.rounding->length : shape.depth;

  const auto block_of = [&](int64_t task) {
    const int64_t across = task % blocking.column_blocks;
    const int64_t down = task / blocking.column_blocks % blocking.row_blocks;
    const int64_t first_row = task / blocking.column_blocks / blocking.row_blocks * shape.rows;
    const auto row_at = [&](int64_t i) {
      return shape.rows * (tiles * i / blocking.row_blocks) / tiles;
    };
    const auto column_at = [&](int64_t i) {
      return std::min(panels * i / blocking.column_blocks * width, shape.columns);
    };
    return Block{first_row + row_at(down), row_at(down + 1) - row_at(down), column_at(across),
                 column_at(across + 1) - column_at(across),
                 product.right + result.extra_offset(first_row) +
                     column_at(across) / width * panel_row * shape.depth};
  };

  call.team.for_each(tasks, [&](int64_t task, int member) {
    const Block block = block_of(task);
    std::array<const float*, kMaxBlockRows> rows;
    if (product.rounding != nullptr) {
      round_left_rows(product, block, arithmetic, call.scratch, member, rows.data());
    } else {
      find_left_rows(product, block, rows.data());
    }
    const Block next = block_of(std::min(task + 1, tasks - 1));

    GemmBlock work{.rows = std::span(rows).first(block.rows),
                   .panel_stride = shape.depth * panel_row,
                   .columns = block.columns,
                   .out = result.data(block.row, block.column),
                   .out_stride = result.row_stride(),
                   .rows_first = blocking.rows_first,
                   .lead = blocking.lead,
                   .left_stride = step == length ? step : 0};
    if (product.rounding != nullptr) {
      work.upcoming_left = product.left + product.left_rows.offset(0, next.row);
    }
    Pace pace;
    for (size_t i = 0; i < passes.size(); ++i) {
      if (i > 0) pace.add(block.rows * block.columns * blocking.depth / width);
      work.segments = passes[i].segments;
      work.panels = block.panels + passes[i].start * panel_row;
      work.accumulate = i > 0;
      if (i + 1 < passes.size()) {
        work.upcoming = block.panels + passes[i + 1].start * panel_row;
      } else {
        work.upcoming = next.panels;
        work.finish = result.finish(block.row, block.column);
      }
      gemm.multiply(work);
    }
    result.complete(block.row, block.rows, block.column, block.columns,
                    epilogue_scratch.in(call.scratch, member));
  });
}

}  // namespace ridgeline::cpu
