#include "providers/cpu/simd/normalize.h"

#include <cmath>

#include "providers/cpu/simd/fold.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

HWY_FLATTEN void normalize_row(const float* from, const float* scale, const float* bias,
                               float epsilon, float* to, int64_t length) {
  const auto mean_of = [&](const auto& term) HWY_ATTR {
    return static_cast<float>(sum_of(length, term) / static_cast<double>(length));
  };
  // Measured from the first element, the mean's rounding is small beside the spread even where the
  // mean itself is far larger.
  const Vec origin = splat(bias != nullptr ? from[0] : 0);
  const auto element = [&](int64_t i, int64_t count)
                           HWY_ATTR { return hn::Sub(load_first(from + i, count), origin); };
  // The variance is taken about the mean, in a second pass: E[x²] - E[x]² cancels badly.
  const Vec mean = splat(bias != nullptr ? mean_of(element) : 0);
  const float variance = mean_of([&](int64_t i, int64_t count) HWY_ATTR {
    const Vec deviation = hn::Sub(element(i, count), mean);
    return hn::Mul(deviation, deviation);
  });
  const Vec factor = splat(1 / std::sqrt(variance + epsilon));
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vec unit = hn::Mul(hn::Sub(element(i, count), mean), factor);
    const Vec gain = load_first(scale + i, count);
    store_first(
        bias != nullptr ? hn::MulAdd(unit, gain, load_first(bias + i, count)) : hn::Mul(unit, gain),
        to + i, count);
  });
}

}  // namespace

constinit const NormalizeRoutines NormalizeRoutines::RIDGELINE_ISA{normalize_row};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
