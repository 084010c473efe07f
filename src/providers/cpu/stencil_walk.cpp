#include "providers/cpu/stencil_walk.h"

#include "device/tuning.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// The taps along one axis for one output position.
struct Reach {
  int64_t first;  // [first, end) lie inside the image.
  int64_t end;
  int64_t padded;  // How many lie inside the image or its padding.

  bool operator==(const Reach&) const = default;
};

struct Axis {
  int64_t inputs;
  int64_t outputs;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
  int64_t input_stride;
  int64_t weight_stride;

  int64_t origin(int64_t output) const { return output * stride - before; }

  Reach reach(int64_t output) const {
    const auto taps_below = [&](int64_t position) {
      return std::min(size, ceil_div(std::max<int64_t>(position - origin(output), 0), dilation));
    };
    return {taps_below(0), taps_below(inputs), taps_below(inputs + after)};
  }

  // Every tap of `outer`, moved by each of this axis's.
  void extend(const std::vector<Tap>& outer, const Reach& reach, std::vector<Tap>& taps) const {
    taps.clear();
    for (const Tap& tap : outer) {
      for (int64_t i = reach.first; i < reach.end; ++i) {
        taps.push_back({tap.input + i * dilation * input_stride, tap.weight + i * weight_stride});
      }
    }
  }
};

struct Span {
  int64_t start;
  int64_t pixels;
  Reach reach;
};

std::vector<Span> spans_of(const Axis& axis, int64_t most_pixels) {
  std::vector<Span> spans;
  for (int64_t x = 0; x < axis.outputs; ++x) {
    const Reach reach = axis.reach(x);
    if (spans.empty() || spans.back().reach != reach || spans.back().pixels == most_pixels) {
      spans.push_back({x, 0, reach});
    }
    ++spans.back().pixels;
  }
  return spans;
}

}  // namespace

void walk_stencil(const Call& call, const ops::Window& window, const Tuning& tuning,
                  const StencilVisitor& visit) {
  const View& input = call.inputs[0];
  const View& out = call.outputs[0];
  const int64_t channels = input.shape[1];
  std::vector<Axis> axes(window.size.size());
  int64_t image_size = channels;
  int64_t weight_count = channels;
  for (size_t i = axes.size(); i-- > 0;) {
    axes[i] = {input.shape[i + 2],
               out.shape[i + 2],
               window.size[i],
               window.strides[i],
               window.dilations[i],
               window.pads_before[i].evaluate(call.bindings),
               window.pads_after[i].evaluate(call.bindings),
               image_size,
               weight_count};
    image_size *= axes[i].inputs;
    weight_count *= axes[i].size;
  }
  const Axis last = axes.back();
  axes.pop_back();
  const std::vector<Span> spans = spans_of(last, tuning.stencil.run_pixels);
  const int64_t lines = out.size() / channels / last.outputs;
  const int64_t lines_per_image = lines / out.shape[0];
  const auto span_count = std::ssize(spans);
  // What the next line reads and this one does not starts just below this one's window.
  const int64_t below =
      axes.empty() ? 0
                   : ((axes.back().size - 1) * axes.back().dilation + 1) * axes.back().input_stride;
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
                 for (const Axis& axis : axes) {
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
                   const Span& span = spans[i - first];
                   last.extend(outer, span.reach, taps);
                   const int64_t pixel = line * last.outputs + span.start;
                   StencilRun run{.input = input.as<float>(),
                                  .origin = origin + last.origin(span.start) * channels,
                                  .input_step = last.stride * channels,
                                  .taps = taps,
                                  .out = out.as<float>() + pixel * channels,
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
