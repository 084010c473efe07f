#include "providers/cpu/blocking.h"

#include <algorithm>
#include <cstdlib>

#include "base/sizes.h"

namespace ridgeline::cpu {
namespace {

int64_t knob(const char* name, int64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoll(text) : usual;
}

}  // namespace

Blocking choose_blocking(const ProductShape& shape, const GemmRoutines& gemm, const Device& device,
                         int threads) {
  const int64_t kMaxDepth = knob("KC", 384), kLeft = knob("LEFT", 50), kTasks = knob("TASKS", 4),
                kSmall = knob("SMALL", 40), kOut = knob("OUT", 25);
  Blocking blocking;
  const int64_t depth = std::max<int64_t>(shape.depth, 1);
  const int64_t panels = ceil_div(shape.columns, gemm.panel_width);
  const int64_t tiles = ceil_div(shape.rows, gemm.tile_rows);
  const int64_t l2 = device.l2_bytes / 4;
  const int64_t work = shape.count * shape.rows * shape.columns * depth;
  const int64_t wanted = std::clamp<int64_t>(work / 65536, 1, threads == 1 ? 1 : threads * kTasks);
  const int64_t per_product = ceil_div(wanted, shape.count);

  if (depth * panels * gemm.panel_width <= l2 * kSmall / 100 && shape.rows >= shape.columns) {
    blocking.rows_first = true;
    blocking.depth = depth;
    const int64_t rows =
        std::clamp<int64_t>(l2 * kOut / 100 / shape.columns, gemm.tile_rows, kMaxBlockRows);
    blocking.row_blocks = std::min(tiles, round_up(ceil_div(shape.rows, rows), per_product));
    return blocking;
  }
  blocking.depth = round_up(ceil_div(depth, ceil_div(depth, kMaxDepth)), 4);
  const int64_t rows =
      std::clamp<int64_t>(l2 * kLeft / 100 / blocking.depth, gemm.tile_rows, kMaxBlockRows);
  blocking.row_blocks = ceil_div(shape.rows, rows);
  if (blocking.row_blocks > 1) blocking.row_blocks = round_up(blocking.row_blocks, threads);
  const int64_t height = ceil_div(shape.rows, blocking.row_blocks);
  const int64_t by_cache = ceil_div(height * shape.columns, l2 * kOut / 100);
  blocking.column_blocks = std::max(by_cache, ceil_div(per_product, blocking.row_blocks));
  if (blocking.row_blocks == 1 && blocking.column_blocks > 1)
    blocking.column_blocks = round_up(blocking.column_blocks, threads);
  blocking.column_blocks = std::min(blocking.column_blocks, panels);
  blocking.row_blocks = std::min(blocking.row_blocks, tiles);
  return blocking;
}

}  // namespace ridgeline::cpu
