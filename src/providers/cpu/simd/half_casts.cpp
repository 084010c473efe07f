#include "providers/cpu/simd/half_casts.h"

#include "providers/cpu/simd/halves.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {

#if HWY_TARGET == HWY_SSSE3

constinit const HalfCastRoutines HalfCastRoutines::RIDGELINE_ISA{};

#else

namespace {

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

}  // namespace

constinit const HalfCastRoutines HalfCastRoutines::RIDGELINE_ISA{
    cast_each<uint16_t, float, widen_bf16>,
    cast_each<uint16_t, float, widen_fp16>,
    cast_each<float, uint16_t, narrow_bf16>,
    cast_each<float, uint16_t, narrow_fp16>,
};

#endif

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
