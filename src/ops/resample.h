// Resizing along one axis. Every mode of ONNX's Resize is separable, so it is a chain of these.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/builder.h"

namespace ridgeline::ops {

// Integer "axis". Dims "sizes": the result's size on that axis, then the numerator and denominator
// of the scale. The texts "mode", "coordinates" and "rounding", the integers "antialias" and
// "exclude_outside" and the reals "cubic_a", "crop_start", "crop_end" and "outside" are Resize's.
// Floats only, unless the mode is "nearest".
extern const Op kResample;

// What each position of the result takes from the input. A position with no taps lies outside the
// input, and gets the attribute "outside".
struct ResampleTaps {
  struct Tap {
    int64_t position;
    double weight;  // Never 0.
  };

  // No attribute holds a symbol.
  ResampleTaps(const Attributes& attributes, int64_t input_size);

  std::span<const Tap> of(int64_t position) const {
    return {taps.data() + starts[position], taps.data() + starts[position + 1]};
  }

  std::vector<Tap> taps;
  Sizes starts;
};

// The weight of a sample at `distance` in Keys' cubic convolution.
double cubic_weight(double distance, double a);

}  // namespace ridgeline::ops
