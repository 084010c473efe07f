// Loops that do nothing but saturate the FMA units or the memory bus.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

// Each gives a result that depends on all its work, so that none can be optimised away.
struct PeakRoutines {
  int64_t flops_per_turn;
  float (*compute)(int64_t turns, float seed);
  float (*read)(const float* from, int64_t length);            // A multiple of 256.
  void (*copy)(const float* from, float* to, int64_t length);  // Likewise; through the caches.

  static const PeakRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
