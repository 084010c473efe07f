#include "providers/cpu/simd/byte_stencil.h"

#include "providers/cpu/simd/byte_tile.h"
#include "providers/cpu/simd/codes.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// The input's zero point is taken out at the end, times the sum of the weights that were met.
template <bool kIsSigned, int kPixels>
HWY_API void convolve_vector(const ByteRun& run, const ByteTaps& taps, int64_t pixel,
                             int64_t channel, int64_t count, int32_t* out) {
  const Ints weight_zero = hn::LoadU(kI32, taps.weight_zeros + channel);
  const int64_t origin = run.origin + pixel * run.input_step + channel;
  Ints met = hn::Zero(kI32);
  Ints sums[kPixels];
  RIDGELINE_UNROLL
  for (int p = 0; p < kPixels; ++p) sums[p] = hn::Zero(kI32);
  for (const Tap& tap : run.taps) {
    const auto stored =
        hn::LoadU(hn::Rebind<int16_t, decltype(kI32)>(), taps.weights + tap.weight + channel);
    const Ints weight = hn::Sub(hn::PromoteTo(kI32, stored), weight_zero);
    met = hn::Add(met, weight);
    // With its upper halves 0, a product of 16-bit pairs is one of whole lanes.
    const Ints lower = hn::And(weight, hn::Set(kI32, 0xffff));
    const uint8_t* from = run.input + (origin + tap.input);
    RIDGELINE_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Ints codes = load_codes(from + p * run.input_step, count, kIsSigned);
      sums[p] = hn::Add(sums[p], dot_shorts(codes, lower));
    }
  }
  const Ints start =
      hn::Sub(hn::LoadU(kI32, taps.start + channel), hn::Mul(met, hn::Set(kI32, taps.input_zero)));
  RIDGELINE_UNROLL
  for (int p = 0; p < kPixels; ++p) {
    hn::StoreU(hn::Add(sums[p], start), kI32, out + (pixel + p) * kSumStride + channel);
  }
}

template <bool kIsSigned>
HWY_FLATTEN void convolve_run(const ByteRun& run, const ByteTaps& taps, int32_t* sums) {
  const int64_t whole = run.channels / kLanes * kLanes;
  const int64_t tiles = (run.pixels + kByteTileRows - 1) / kByteTileRows;
  for_each_tile(run.pixels, tiles, [&](auto pixels, int64_t first, int64_t) HWY_ATTR {
    for (int64_t channel = 0; channel < whole; channel += kLanes) {
      convolve_vector<kIsSigned, pixels()>(run, taps, first, channel, kLanes, sums);
    }
  });
  for (int64_t pixel = 0; whole < run.channels && pixel < run.pixels; ++pixel) {
    convolve_vector<kIsSigned, 1>(run, taps, pixel, whole, run.channels - whole, sums);
  }
}

void convolve_codes(const ByteRun& run, const ByteTaps& taps, int32_t* sums) {
  (run.is_signed ? convolve_run<true> : convolve_run<false>)(run, taps, sums);
}

// The last vector of a pixel may overlap the one before.
template <class Tag>
HWY_API void pool_with(Tag tag, const ByteRun& run, uint8_t* out) {
  constexpr auto kWidth = static_cast<int64_t>(hn::MaxLanes(Tag()));
  const auto flip = hn::Set(tag, run.is_signed ? 0x80 : 0);
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel, out += run.channels) {
    for (int64_t next = 0; next < run.channels; next += kWidth) {
      const int64_t channel = HWY_MIN(next, run.channels - kWidth);
      const int64_t origin = run.origin + pixel * run.input_step + channel;
      auto most = hn::Zero(tag);
      for (const Tap& tap : run.taps) {
        most = hn::Max(most, hn::Xor(hn::LoadU(tag, run.input + (origin + tap.input)), flip));
      }
      hn::StoreU(hn::Xor(most, flip), tag, out + channel);
    }
  }
}

void pool_codes(const ByteRun& run, uint8_t* out) {
  if (run.channels >= int64_t{sizeof(Ints)}) return pool_with(kU8, run, out);
  if (run.channels >= 8) return pool_with(hn::CappedTag<uint8_t, 8>(), run, out);
  pool_with(hn::CappedTag<uint8_t, 1>(), run, out);
}

}  // namespace

constinit const ByteStencilRoutines ByteStencilRoutines::RIDGELINE_ISA{convolve_codes, pool_codes};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
