#include "providers/cpu/product.h"

#include <array>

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

void multiply(const Product& product, const Result& result, const GemmRoutines& gemm,
              const Device& device, const Call& call, const ScratchPlan::Part& epilogue_scratch) {
  ProductShape shape{result.rows() / result.run_length(), result.run_length(), result.columns(), 0};
  for (const Segment& segment : product.segments) shape.depth += segment.length;
  const Blocking blocking = choose_blocking(shape, gemm, device, call.team.threads());
  const std::vector<Pass> passes = passes_of(product.segments, blocking.depth);
  const int64_t width = gemm.panel_width;
  const int64_t tiles = ceil_div(shape.rows, gemm.tile_rows);
  const int64_t panels = ceil_div(shape.columns, width);
  const int64_t tasks = shape.count * blocking.row_blocks * blocking.column_blocks;

  const int64_t step = product.left_rows.strides[0].back();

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
                 product.right + result.extra_offset(first_row) + column_at(across) * shape.depth};
  };

  call.team.for_each(tasks, [&](int64_t task, int member) {
    const Block block = block_of(task);
    std::array<const float*, kMaxBlockRows> rows;
    const float** next = rows.data();
    for_patches(product.left_rows, block.row, block.row + block.rows, [&](const Patch& patch) {
      for (int64_t r = patch.row; r < patch.row + patch.rows; ++r) {
        const float* line = product.left + product.left_rows.row_offset(0, r);
        for (int64_t i = patch.column; i < patch.column + patch.columns; ++i)
          *next++ = line + i * step;
      }
    });

    GemmBlock work{.rows = {rows.data(), next},
                   .panel_stride = shape.depth * width,
                   .columns = block.columns,
                   .out = result.data(block.row, block.column),
                   .out_stride = result.row_stride(),
                   .rows_first = blocking.rows_first,
                   .lead = blocking.lead,
                   .left_stride = step == shape.depth ? step : 0};
    Pace pace;
    for (size_t i = 0; i < passes.size(); ++i) {
      if (i > 0) pace.add(block.rows * block.columns * blocking.depth / width);
      work.segments = passes[i].segments;
      work.panels = block.panels + passes[i].start * width;
      work.accumulate = i > 0;
      if (i + 1 < passes.size()) {
        work.upcoming = block.panels + passes[i + 1].start * width;
      } else {
        work.upcoming = block_of(std::min(task + 1, tasks - 1)).panels;
        work.finish = result.finish(block.row, block.column);
      }
      gemm.multiply(work);
    }
    result.complete(block.row, block.rows, block.column, block.columns,
                    epilogue_scratch.in(call.scratch, member));
  });
}

}  // namespace ridgeline::cpu
