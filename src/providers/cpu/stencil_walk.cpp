#include "providers/cpu/stencil_walk.h"

#include "base/dtype.h"
#include "device/tuning.h"
#include "providers/cpu/stencil_axis.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

void walk_stencil(const Call& call, const ops::Window& window, const Tuning& tuning,
                  const StencilVisitor& visit) {
  const View& input = call.inputs[0];
  const View& out = call.outputs[0];
  const int64_t channels = input.shape[1];
  std::vector<StencilAxis> axes = StencilAxis::of(input.shape, out.shape, window, call.bindings);
  const int64_t image_size = axes[0].inputs * axes[0].input_stride;
  const int64_t weight_count = axes[0].size * axes[0].weight_stride;
  const StencilAxis last = axes.back();
  axes.pop_back();
  const std::vector<ReachSpan> spans = last.spans(tuning.stencil.run_pixels);
  const int64_t lines = out.size() / channels / last.outputs;
  const int64_t lines_per_image = lines / out.shape[0];
  const int64_t pixel_bytes = channels * static_cast<int64_t>(dtype_size(out.dtype));
  const auto span_count = std::ssize(spans);
  // What the next line reads and this one does not starts just below this one's window.
  const int64_t below = axes.empty() ? 0 : axes.back().extent() * axes.back().input_stride;
  const Tuning::PrefetchedInput& prefetched = tuning.prefetched_input;
  const int64_t spread = axes.empty() || !prefetched.on || input.size() < prefetched.min_elements
                             ? 0
                             : std::min<int64_t>(axes.back().stride * last.stride, 4);

  for_ranges(call.team, lines * span_count, weight_count * last.outputs / span_count / 2,
             [&](int64_t begin, int64_t end, int member) {
               std::vector<Tap> outer;
               std::vector<Tap> taps;
               for (int64_t line = begin / span_count; line * span_count < end; ++line) {
                 int64_t origin = line / lines_per_image * image_size;
                 int64_t padded = 1;
                 outer.assign(1, {});
                 int64_t lines_within = lines_per_image;
                 for (const StencilAxis& axis : axes) {
                   lines_within /= axis.outputs;
                   const int64_t position = line / lines_within % axis.outputs;
                   const Reach reach = axis.reach(position);
                   axis.extend(outer, reach, taps);
                   outer.swap(taps);
                   origin += axis.origin(position) * axis.input_stride;
                   padded *= reach.padded;
                 }
                 const int64_t first = line * span_count;
                 for (int64_t i = std::max(begin, first); i < std::min(end, first + span_count);
                      ++i) {
                   const ReachSpan& span = spans[i - first];
                   last.extend(outer, span.reach, taps);
                   const int64_t pixel = line * last.outputs + span.start;
                   StencilRun run{
                       .input = input.as<float>(),
                       .origin = origin + last.origin(span.start) * channels,
                       .input_step = last.stride * channels,
                       .taps = taps,
                       .out = reinterpret_cast<float*>(out.as<std::byte>() + pixel * pixel_bytes),
                       .pixels = span.pixels,
                       .channels = channels,
                       .upcoming = origin + below + span.start * channels * spread,
                       .spread = spread,
                       .divisor = static_cast<float>(padded * span.reach.padded)};
                   visit(run, pixel, member);
                 }
               }
             });
}

}  // namespace ridgeline::cpu
