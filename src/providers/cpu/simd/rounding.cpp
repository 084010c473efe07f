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

HWY_API Vec load_fp16(const uint16_t* from) {
  return hn::PromoteTo(kF32,
                       hn::LoadU(kFloat16Lanes, reinterpret_cast<const hwy::float16_t*>(from)));
}

struct Fp16PanelStep : PlainStep<float> {
  static constexpr int64_t kRow = kPanelWidth / 2;

  static HWY_INLINE Vec right(const float* row, int vector) {
    return load_fp16(reinterpret_cast<const uint16_t*>(row) + vector * kLanes);
  }
};

HWY_API void widen_fp16(const uint16_t* from, float* to) { store(load_fp16(from), to); }

HWY_API void widen_bf16(const uint16_t* from, float* to) {
  store(low_bf16(hn::BitCast(kF32, hn::PromoteTo(kWordLanes, hn::LoadU(kHalfLanes, from)))), to);
}

HWY_API void narrow_fp16(const float* from, uint16_t* to) {
  hn::StoreU(hn::DemoteTo(kFloat16Lanes, load(from)), kFloat16Lanes,
             reinterpret_cast<hwy::float16_t*>(to));
}

HWY_API void narrow_bf16(const float* from, uint16_t* to) {
  const auto bits = hn::ShiftRight<16>(hn::BitCast(kWordLanes, drop_bits<16>(load(from))));
  hn::StoreU(hn::DemoteTo(kHalfLanes, hn::BitCast(kI32, bits)), kHalfLanes, to);
}

template <class From, class To, void (*kConvert)(const From*, To*)>
HWY_FLATTEN void cast_each(const void* const* inputs, void* out, int64_t count) {
  const auto* from = static_cast<const From*>(inputs[0]);
  auto* to = static_cast<To*>(out);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) kConvert(from + i, to + i);
  if (i == count) return;
  From last[kLanes] = {};
  To converted[kLanes];
  std::memcpy(last, from + i, (count - i) * sizeof(From));
  kConvert(last, converted);
  std::memcpy(to + i, converted, (count - i) * sizeof(To));
}

#endif

}  // namespace

constinit const RoundingRoutines RoundingRoutines::RIDGELINE_ISA{
    round_each_row<round_operand<16>>,       round_each_row<round_to_fp16>,
    round_each_row<round_operand<13>>,
#if HWY_TARGET != HWY_SSSE3
    multiply_block<Bf16PanelStep>,           multiply_block<Fp16PanelStep>,
    cast_each<uint16_t, float, widen_bf16>,  cast_each<uint16_t, float, widen_fp16>,
    cast_each<float, uint16_t, narrow_bf16>, cast_each<float, uint16_t, narrow_fp16>,
#endif
};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
