#include "providers/cpu/simd/softmax.h"

#include "providers/cpu/simd/fold.h"
#include "providers/cpu/simd/math.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

void divide_row(float* row, float divisor, int64_t length) {
  const Vec factor = splat(1 / divisor);
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    store_first(hn::Mul(load_first(row + i, count), factor), row + i, count);
  });
}

HWY_FLATTEN void softmax_row(const float* from, float* to, int64_t length) {
  const Vec peak = splat(fold_chunk<Largest>(
      0, length, [&](int64_t i, int64_t count) HWY_ATTR { return load_first(from + i, count); }));
  const double sum = sum_of(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vec weight = exp_nonpositive(hn::Sub(load_first(from + i, count), peak));
    store_first(weight, to + i, count);
    return weight;
  });
  divide_row(to, static_cast<float>(sum), length);
}

HWY_FLATTEN float exponentiate_row(float* scores, const float* mask, float scale, int64_t length) {
  const Vec factor = splat(scale);
  const auto largest = [&](const auto& logit) HWY_ATTR {
    return fold_chunk<Largest>(0, length, [&](int64_t i, int64_t count) HWY_ATTR {
      const Vec z = logit(load(scores + i), i, count);
      store(z, scores + i);
      return z;
    });
  };
  const Vec peak =
      splat(mask == nullptr
                ? largest([&](Vec s, int64_t, int64_t) HWY_ATTR { return hn::Mul(s, factor); })
                : largest([&](Vec s, int64_t i, int64_t count) HWY_ATTR {
                    return hn::MulAdd(s, factor, load_first(mask + i, count));
                  }));
  return static_cast<float>(sum_of(length, [&](int64_t i, int64_t) HWY_ATTR {
    const Vec weight = exp_nonpositive(hn::Sub(load(scores + i), peak));
    store(weight, scores + i);
    return weight;
  }));
}

void add_mask_row(float* scores, const float* mask, float scale, int64_t length) {
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    store(hn::MulAdd(load(scores + i), splat(scale), load_first(mask + i, count)), scores + i);
  });
}

void select_row(float* scores, const uint8_t* keep, float scale, float hidden, int64_t length) {
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vec scaled = hn::Mul(load(scores + i), splat(scale));
    store(hn::IfThenElse(load_first(keep + i, count), scaled, splat(hidden)), scores + i);
  });
}

void squash_row(float* scores, float scale, int64_t length) {
  for (int64_t i = 0; i < length; i += kLanes) {
    store(tanh(hn::Mul(load(scores + i), splat(scale))), scores + i);
  }
}

}  // namespace

constinit const SoftmaxRoutines SoftmaxRoutines::RIDGELINE_ISA{
    softmax_row, exponentiate_row, add_mask_row, select_row, divide_row, squash_row};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
