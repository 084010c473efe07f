// The geometry that convolutions and pools share: where a window stops, and what it covers there.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/window.h"

namespace ridgeline::ops {

// The shape of input 0 with the spatial sizes of the result. Checks the window, and that it fits.
Shape windowed_shape(const Node& node, Assumptions& assumptions);

// Moves a window over one channel of input 0, in the order of the output.
class WindowWalk {
 public:
  struct Tap {
    int64_t index;   // In the flattened window.
    int64_t offset;  // In the flattened channel.
  };

  explicit WindowWalk(const Evaluation& evaluation);

  // Elements in one channel.
  int64_t input_area() const { return element_count(input_); }
  int64_t output_area() const { return element_count(output_); }

  // Moves to the next stop, and from the last to the first. It starts ahead of the first.
  void advance();

  // The taps that lie on the input, in order.
  const std::vector<Tap>& taps() const { return taps_; }

  // How many lie on the input or its padding.
  double padded_taps() const { return padded_taps_; }

 private:
  Window window_;
  Sizes input_;
  Sizes output_;
  Sizes stop_;
  std::vector<Tap> taps_;
  std::vector<Tap> outer_taps_;
  double padded_taps_ = 0;
};

}  // namespace ridgeline::ops
