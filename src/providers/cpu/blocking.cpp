#include "providers/cpu/blocking.h"

#include <algorithm>

#include "base/sizes.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

Blocking choose_blocking(const ProductShape& shape, const GemmRoutines& gemm, const Device& device,
                         int threads) {
  const Tuning& tuning = *device.tuning;
  const Tuning::Gemm& points = tuning.gemm;
  const auto floats_in = [&](double share) {
    return static_cast<int64_t>(share * static_cast<double>(device.l2_bytes) / sizeof(float));
  };
  const auto rows_within = [&](double share, int64_t length) {
    return std::max(std::min(floats_in(share) / length, points.max_block_rows), gemm.tile_rows);
  };
  const int64_t depth = std::max<int64_t>(shape.depth, 1);
  const int64_t panels = ceil_div(shape.columns, gemm.panel_width);
  const int64_t tiles = ceil_div(shape.rows, gemm.tile_rows);
  const int64_t worth =
      shape.count * shape.rows * shape.columns / ceil_div(points.min_task_work, depth);
  const int64_t tasks = ceil_div(
      std::clamp<int64_t>(worth, 1, threads == 1 ? 1 : threads * kTasksPerMember), shape.count);

  if (tuning.resident_weights.on &&
      depth * panels * gemm.panel_width <= floats_in(tuning.resident_weights.max_l2_share) &&
      shape.rows >= shape.columns) {
    const int64_t blocks =
        ceil_div(shape.rows, rows_within(points.result_block_share, shape.columns));
    // A shallow tile is over before a line can arrive, so it asks for the next tile's.
    return {.row_blocks = std::min(tiles, round_up(blocks, tasks)),
            .depth = depth,
            .rows_first = true,
            .lead = gemm.tile_rows};
  }

  Blocking blocking{.depth = round_up(ceil_div(depth, ceil_div(depth, points.max_depth)), 4)};
  int64_t bands = tuning.own_rows.on ? threads : 1;
  while (bands > 1 && (threads % bands != 0 || shape.rows < bands * tuning.own_rows.min_rows))
    --bands;
  blocking.row_blocks =
      round_up(ceil_div(shape.rows, rows_within(points.left_block_share, blocking.depth)), bands);
  const int64_t height = ceil_div(shape.rows, blocking.row_blocks);
  const int64_t blocks =
      std::max(ceil_div(height * shape.columns, floats_in(points.result_block_share)),
               ceil_div(tasks, blocking.row_blocks));
  blocking.column_blocks = std::min(panels, blocks == 1 ? 1 : round_up(blocks, threads / bands));
  blocking.row_blocks = std::min(blocking.row_blocks, tiles);
  return blocking;
}

}  // namespace ridgeline::cpu
