#include "providers/cpu/streamed_product.h"

#include <algorithm>
#include <array>

#include "device/tuning.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/streamed.h"

namespace ridgeline::cpu {
namespace {

// A stream takes a while to get going, so a thread's share is cut only into parts this large.
constexpr int64_t kStreamedTaskFloats = int64_t{1} << 20;

// A weight that is read from memory takes about as long as this many multiply-adds.
constexpr int64_t kWorkPerWeight = 4;

}  // namespace

bool streams_weights(const Product& product, const Result& result, const Device& device) {
  const Tuning::StreamedWeights& route = device.tuning->streamed_weights;
  return route.on && result.rows() <= std::min(route.max_rows, StreamedRoutines::kMaxRows) &&
         result.run_length() == result.rows() && product.segments.size() == 1;
}

void multiply_streamed(const Product& product, const Result& result, const GemmRoutines& gemm,
                       const Device& device, const Call& call,
                       const ScratchPlan::Part& epilogue_scratch) {
  const auto& streamed = routines_for<StreamedRoutines>(device.instructions);
  std::array<const float*, StreamedRoutines::kMaxRows> rows;
  for (int64_t r = 0; r < result.rows(); ++r)
    rows[r] = product.left + product.left_rows.offset(0, r);

  const int64_t width = gemm.panel_width;
  const int64_t depth = product.segments[0].length;
  const int64_t panels = ceil_div(result.columns(), width);
  const int64_t weights = depth * result.columns();
  const int64_t threads = std::clamp<int64_t>(
      weights * kWorkPerWeight / device.tuning->gemm.min_task_work, 1, call.team.threads());
  const int64_t tasks =
      std::min(panels, threads * std::max<int64_t>(weights / threads / kStreamedTaskFloats, 1));

  call.team.for_each(tasks, [&](int64_t task, int member) {
    const auto block_of = [&](int64_t column, int64_t columns) {
      return GemmBlock{.rows = std::span(rows).first(result.rows()),
                       .segments = product.segments,
                       .panels = product.right + result.extra_offset(0) + column * depth,
                       .panel_stride = depth * width,
                       .columns = columns,
                       .out = result.data(0, column),
                       .out_stride = result.row_stride(),
                       .finish = result.finish(0, column)};
    };
    const int64_t begin = panels * task / tasks * width;
    const int64_t end = std::min(panels * (task + 1) / tasks * width, result.columns());
    const int64_t ragged = end % width;
    streamed.multiply(block_of(begin, end - ragged - begin));
    if (ragged > 0) gemm.multiply(block_of(end - ragged, ragged));
    result.complete(0, result.rows(), begin, end - begin,
                    epilogue_scratch.in(call.scratch, member));
  });
}

}  // namespace ridgeline::cpu
