#include "providers/cpu/stencil_axis.h"

namespace ridgeline::cpu {

std::vector<StencilAxis> StencilAxis::of(const Sizes& input, const Sizes& output,
                                         const ops::Window& window, const Bindings& bindings) {
  std::vector<StencilAxis> axes(window.size.size());
  int64_t input_stride = input[1];
  int64_t weight_stride = input[1];
  for (size_t i = axes.size(); i-- > 0;) {
    axes[i] = {input[i + 2],
               output[i + 2],
               window.size[i],
               window.strides[i],
               window.dilations[i],
               window.pads_before[i].evaluate(bindings),
               window.pads_after[i].evaluate(bindings),
               input_stride,
               weight_stride};
    input_stride *= axes[i].inputs;
    weight_stride *= axes[i].size;
  }
  return axes;
}

std::vector<ReachSpan> StencilAxis::spans(int64_t most_pixels) const {
  std::vector<ReachSpan> spans;
  for (int64_t x = 0; x < outputs; ++x) {
    const Reach here = reach(x);
    if (spans.empty() || spans.back().reach != here || spans.back().pixels == most_pixels) {
      spans.push_back({x, 0, here});
    }
    ++spans.back().pixels;
  }
  return spans;
}

void StencilAxis::extend(const std::vector<Tap>& outer, const Reach& reach,
                         std::vector<Tap>& taps) const {
  taps.clear();
  for (const Tap& tap : outer) {
    for (int64_t i = reach.first; i < reach.end; ++i) {
      taps.push_back({tap.input + i * dilation * input_stride, tap.weight + i * weight_stride});
    }
  }
}

}  // namespace ridgeline::cpu
