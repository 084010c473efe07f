// Windows that keep channels apart, on channels-last rows: depthwise convolution and pooling.
// Vectors run along the channels, and an output takes its taps in the order given.
#pragma once

#include <cstdint>
#include <span>

#include "providers/cpu/simd/finish.h"

namespace ridgeline::cpu {

// One position in the window.
struct Tap {
  int64_t input = 0;   // Offset from the pixel's origin.
  int64_t weight = 0;  // Offset of its weights, one for each channel.
};

// Consecutive output pixels for which the same taps lie inside the image.
struct StencilRun {
  const float* input = nullptr;
  int64_t origin = 0;  // Of the first pixel, in `input`. It may lie in the padding.
  int64_t input_step = 0;
  std::span<const Tap> taps;
  const float* weights = nullptr;
  float* out = nullptr;  // Dense.
  int64_t pixels = 0;
  int64_t channels = 0;

  // For each output, the run prefetches `spread` input elements from `upcoming` on. The hardware
  // cannot follow as many streams as a window has.
  int64_t upcoming = 0;
  int64_t spread = 0;

  float divisor = 1;  // Of an average.
  Finish finish;      // Of a convolution; a row is a pixel.
};

struct StencilRoutines {
  using Run = void (*)(const StencilRun& run);

  Run convolve;
  Run max;
  Run average;

  static const StencilRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
