#include "providers/cpu/coded_blocks.h"

#include <algorithm>
#include <array>

#include "device/tuning.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

CodedBlocks::CodedBlocks(const Result& result, int64_t depth, const Limits& limits,
                         const Device& device, int threads)
    : limits_(limits),
      rows_(result.run_length()),
      columns_(result.columns()),
      runs_(result.rows() / rows_) {
  const Tuning::Gemm& points = device.tuning->gemm;
  const auto bytes_in = [&](double share) {
    return std::max<int64_t>(static_cast<int64_t>(share * static_cast<double>(device.l2_bytes)), 1);
  };
  const int64_t most_rows =
      std::min(bytes_in(points.left_block_share) / limits.row_bytes, points.max_block_rows);
  row_blocks_ =
      ceil_div(ceil_div(rows_, limits.row_step), std::max<int64_t>(most_rows / limits.row_step, 1));

  const int64_t worth = result.rows() * columns_ / ceil_div(points.min_task_work, depth);
  const int64_t tasks = std::clamp<int64_t>(worth, 1, threads == 1 ? 1 : threads * kTasksPerMember);
  const int64_t result_bytes = ceil_div(rows_, row_blocks_) * columns_ * int64_t{sizeof(float)};
  const int64_t blocks = std::max(ceil_div(result_bytes, bytes_in(points.result_block_share)),
                                  ceil_div(tasks, runs_ * row_blocks_));
  column_blocks_ =
      std::min(ceil_div(columns_, limits.column_step), blocks == 1 ? 1 : round_up(blocks, threads));
}

CodedBlock CodedBlocks::operator[](int64_t task) const {
  const auto edge = [](int64_t i, int64_t blocks, int64_t size, int64_t step) {
    return std::min(ceil_div(size, step) * i / blocks * step, size);
  };
  const int64_t across = task % column_blocks_;
  const int64_t down = task / column_blocks_ % row_blocks_;
  const int64_t row = edge(down, row_blocks_, rows_, limits_.row_step);
  const int64_t column = edge(across, column_blocks_, columns_, limits_.column_step);
  return {task / column_blocks_ / row_blocks_ * rows_ + row,
          edge(down + 1, row_blocks_, rows_, limits_.row_step) - row, column,
          edge(across + 1, column_blocks_, columns_, limits_.column_step) - column};
}

LoopNest left_rows_of(const Call& call) {
  const View& left = call.inputs[0];
  return LoopNest::merged(std::span(left.shape).first(left.rank() - 1), {&left.strides, 1});
}

void finish_block(const Result& result, const CodedBlock& block, const Device& device,
                  std::byte* scratch) {
  const Finish finish = result.finish(block.row, block.column);
  if (finish.addends[0].data != nullptr || finish.clamps) {
    // A product of no depth, which reads no row, leaves just these steps.
    static constexpr std::array<const float*, kMaxBlockRows> kNoRows{};
    routines_for<GemmRoutines>(device.instructions)
        .multiply({.rows = std::span(kNoRows).first(block.rows),
                   .columns = block.columns,
                   .out = result.data(block.row, block.column),
                   .out_stride = result.row_stride(),
                   .accumulate = true,
                   .finish = finish});
  }
  result.complete(block.row, block.rows, block.column, block.columns, scratch);
}

}  // namespace ridgeline::cpu
