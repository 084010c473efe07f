// Where a sliding window meets the image along one axis.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/sizes.h"
#include "ops/window.h"
#include "providers/cpu/simd/stencil.h"

namespace ridgeline::cpu {

// The taps along one axis for one output position.
struct Reach {
  int64_t first;  // [first, end) lie inside the image.
  int64_t end;
  int64_t padded;  // How many lie inside the image or its padding.

  bool operator==(const Reach&) const = default;
};

// Consecutive output positions with the same reach.
struct ReachSpan {
  int64_t start;
  int64_t pixels;
  Reach reach;
};

struct StencilAxis {
  int64_t inputs;
  int64_t outputs;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
  int64_t input_stride;
  int64_t weight_stride;

  // The spatial axes of a channels-last image, whose weights lie tap after tap.
  static std::vector<StencilAxis> of(const Sizes& input, const Sizes& output,
                                     const ops::Window& window, const Bindings& bindings);

  int64_t origin(int64_t output) const { return output * stride - before; }
  int64_t extent() const { return (size - 1) * dilation + 1; }

  Reach reach(int64_t output) const {
    const auto taps_below = [&](int64_t position) {
      return std::min(size, ceil_div(std::max<int64_t>(position - origin(output), 0), dilation));
    };
    return {taps_below(0), taps_below(inputs), taps_below(inputs + after)};
  }

  std::vector<ReachSpan> spans(int64_t most_pixels) const;

  // Every tap of `outer`, moved by each of this axis's.
  void extend(const std::vector<Tap>& outer, const Reach& reach, std::vector<Tap>& taps) const;
};

}  // namespace ridgeline::cpu
