#include "providers/cpu/blocking.h"

#include <algorithm>

#include "base/sizes.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// The tile streams both operands from L2 at full speed, so a pass is as deep as L2 allows: every
// further pass reloads the result.
constexpr int64_t kMaxDepth = 768;

// With this many rows a member can read all the weights from memory behind its arithmetic. It then
// keeps the same rows from step to step, and no activation crosses between cores.
constexpr int64_t kMinOwnRows = 48;

// Multiply-adds that are worth a task.
constexpr int64_t kMinTaskWork = int64_t{1} << 17;

// Shares of L2. The rest is for the panels that stream through.
constexpr double kResidentRight = 0.4;
constexpr double kLeftBlock = 0.45;
constexpr double kResultBlock = 0.3;

}  // namespace

Blocking choose_blocking(const ProductShape& shape, const GemmRoutines& gemm, const Device& device,
                         int threads) {
  const auto floats_in = [&](double share) {
    return static_cast<int64_t>(share * static_cast<double>(device.l2_bytes) / sizeof(float));
  };
  const auto rows_within = [&](double share, int64_t length) {
    return std::clamp(floats_in(share) / length, gemm.tile_rows, kMaxBlockRows);
  };
  const int64_t depth = std::max<int64_t>(shape.depth, 1);
  const int64_t panels = ceil_div(shape.columns, gemm.panel_width);
  const int64_t tiles = ceil_div(shape.rows, gemm.tile_rows);
  const int64_t worth = shape.count * shape.rows * shape.columns / ceil_div(kMinTaskWork, depth);
  const int64_t tasks = ceil_div(
      std::clamp<int64_t>(worth, 1, threads == 1 ? 1 : threads * kTasksPerMember), shape.count);

  if (depth * panels * gemm.panel_width <= floats_in(kResidentRight) &&
      shape.rows >= shape.columns) {
    const int64_t blocks = ceil_div(shape.rows, rows_within(kResultBlock, shape.columns));
    // A shallow tile is over before a line can arrive, so it asks for the next tile's.
    return {.row_blocks = std::min(tiles, round_up(blocks, tasks)),
            .depth = depth,
            .rows_first = true,
            .lead = gemm.tile_rows};
  }

  Blocking blocking{.depth = round_up(ceil_div(depth, ceil_div(depth, kMaxDepth)), 4)};
  int64_t bands = threads;
  while (bands > 1 && (threads % bands != 0 || shape.rows < bands * kMinOwnRows)) --bands;
  blocking.row_blocks =
      round_up(ceil_div(shape.rows, rows_within(kLeftBlock, blocking.depth)), bands);
  const int64_t height = ceil_div(shape.rows, blocking.row_blocks);
  const int64_t blocks = std::max(ceil_div(height * shape.columns, floats_in(kResultBlock)),
                                  ceil_div(tasks, blocking.row_blocks));
  blocking.column_blocks = std::min(panels, blocks == 1 ? 1 : round_up(blocks, threads / bands));
  blocking.row_blocks = std::min(blocking.row_blocks, tiles);
  return blocking;
}

}  // namespace ridgeline::cpu
