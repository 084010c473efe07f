#include "providers/cpu/simd/rounding.h"

#include <limits>

#include "providers/cpu/simd/gemm_block.h"
#include "providers/cpu/simd/halves.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

template <int kDropped>
HWY_API Vec round_operand(Vec x) {
  const Mask subnormal = hn::Lt(hn::Abs(x), splat(std::numeric_limits<float>::min()));
  return hn::IfThenElse(subnormal, hn::And(x, splat(-0.0F)), drop_bits<kDropped>(x));
}

template <Vec (*kRound)(Vec)>
HWY_FLATTEN void round_each_row(const float* from, int64_t from_stride, float* to,
                                int64_t to_stride, int64_t rows, int64_t length) {
  for (int64_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
    for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
      store_first(kRound(load_first(from + i, count)), to + i, count);
    });
  }
}

#if HWY_TARGET != HWY_SSSE3

struct Bf16PanelStep : PlainStep<float> {
  static constexpr int64_t kRow = kPanelWidth / 2;

  static HWY_INLINE Vec right(const float* row, int vector) {
    constexpr int kHalf = kTileVectors / 2;
    const Vec words = load(row + vector % kHalf * kLanes);
    return vector < kHalf ? low_bf16(words) : high_bf16(words);
  }
};

struct Fp16PanelStep : PlainStep<float> {
  static constexpr int64_t kRow = kPanelWidth / 2;

  static HWY_INLINE Vec right(const float* row, int vector) {
    return load_fp16(reinterpret_cast<const uint16_t*>(row) + vector * kLanes);
  }
};

#endif

}  // namespace

constinit const RoundingRoutines RoundingRoutines::RIDGELINE_ISA{
    round_each_row<round_operand<16>>, round_each_row<round_to_fp16>,
    round_each_row<round_operand<13>>,
#if HWY_TARGET != HWY_SSSE3
    multiply_block<Bf16PanelStep>,     multiply_block<Fp16PanelStep>,
#endif
};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
