#include "providers/cpu/simd/rotary.h"

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

HWY_API void turn_pairs(Vec& a, Vec& b, Vec cos, Vec sin) {
  const Vec first = hn::Sub(hn::Mul(a, cos), hn::Mul(b, sin));
  b = hn::Add(hn::Mul(b, cos), hn::Mul(a, sin));
  a = first;
}

void turn_halves(const float* from, const float* cos, const float* sin, float* to, int64_t pairs) {
  for_each_vector(pairs, [&](int64_t i, int64_t count) HWY_ATTR {
    Vec a = load_first(from + i, count);
    Vec b = load_first(from + pairs + i, count);
    turn_pairs(a, b, load_first(cos + i, count), load_first(sin + i, count));
    store_first(a, to + i, count);
    store_first(b, to + pairs + i, count);
  });
}

void turn_interleaved(const float* from, const float* cos, const float* sin, float* to,
                      int64_t pairs) {
  int64_t i = 0;
  for (; i + kLanes <= pairs; i += kLanes) {
    Vec a;
    Vec b;
    hn::LoadInterleaved2(kF32, from + 2 * i, a, b);
    turn_pairs(a, b, load(cos + i), load(sin + i));
    hn::StoreInterleaved2(a, b, kF32, to + 2 * i);
  }
  for (; i < pairs; ++i) {
    const float a = from[2 * i];
    const float b = from[2 * i + 1];
    to[2 * i] = a * cos[i] - b * sin[i];
    to[2 * i + 1] = b * cos[i] + a * sin[i];
  }
}

}  // namespace

constinit const RotaryRoutines RotaryRoutines::RIDGELINE_ISA{turn_halves, turn_interleaved};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
