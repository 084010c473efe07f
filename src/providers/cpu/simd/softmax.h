// Softmax over a contiguous row.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct SoftmaxRoutines {
  // `to` may be `from`.
  void (*softmax)(const float* from, float* to, int64_t length);

  // Turns scores s into e^(z - max z), where z = scale·s + mask, and returns their sum, which is
  // NaN wherever Softmax would give NaN. `mask` may be null. The scores' row is padded to 16
  // elements.
  float (*exponentiate)(float* scores, const float* mask, float scale, int64_t length);

  // For the masks before the last added one: scale·s + mask, and keep ? scale·s : hidden.
  void (*add_mask)(float* scores, const float* mask, float scale, int64_t length);
  void (*select)(float* scores, const uint8_t* keep, float scale, float hidden, int64_t length);

  void (*divide)(float* row, float divisor, int64_t length);

  // tanh(scale·s), on a padded row.
  void (*squash)(float* scores, float scale, int64_t length);

  static const SoftmaxRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
