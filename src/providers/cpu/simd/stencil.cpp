#include "providers/cpu/simd/stencil.h"

#include "providers/cpu/prefetch.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

enum class Kind : uint8_t { kConvolve, kMax, kAverage };

// Eight chains hide the FMA's latency. `count` lanes of each vector are real.
template <Kind kKind, int kPixels, int kVectors>
HWY_API void run_block(const StencilRun& run, int64_t pixel, int64_t channel, int64_t count) {
  const auto each = [](const auto& body) HWY_ATTR {
    RIDGELINE_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      RIDGELINE_UNROLL
      for (int v = 0; v < kVectors; ++v) body(p, v);
    }
  };
  Vec sums[kPixels][kVectors];
  each([&](int p, int v) HWY_ATTR {
    sums[p][v] = splat(kKind == Kind::kMax ? -std::numeric_limits<float>::infinity() : 0);
  });
  constexpr int64_t kLineFloats = 16;
  const int64_t done = pixel * run.channels + channel * kPixels;
  for (int64_t part = 0; part < run.spread; ++part) {
    const int64_t start = run.upcoming + done * run.spread + part * kPixels * kVectors * kLanes;
    RIDGELINE_UNROLL
    for (int64_t i = 0; i < kPixels * kVectors * kLanes; i += kLineFloats) {
      prefetch(address_of(run.input, start + i));
    }
  }

  const int64_t step = run.input_step;
  const int64_t origin = run.origin + pixel * step + channel;
  for (const Tap& tap : run.taps) {
    const float* from = run.input + (origin + tap.input);
    each([&](int p, int v) HWY_ATTR {
      const Vec x = load_first(from + p * step + v * kLanes, count);
      if constexpr (kKind == Kind::kConvolve) {
        const Vec weight = load_first(run.weights + tap.weight + channel + v * kLanes, count);
        sums[p][v] = hn::MulAdd(x, weight, sums[p][v]);
      } else {
        sums[p][v] = kKind == Kind::kMax ? maximum(sums[p][v], x) : hn::Add(sums[p][v], x);
      }
    });
  }

  if constexpr (kKind == Kind::kAverage) {
    each([&](int p, int v) HWY_ATTR { sums[p][v] = hn::Div(sums[p][v], splat(run.divisor)); });
  }
  if constexpr (kKind == Kind::kConvolve) {
    for (const Finish::Addend& addend : run.finish.addends) {
      if (addend.data == nullptr) break;
      const float* from = addend.data + pixel * addend.row_stride + channel;
      each([&](int p, int v) HWY_ATTR {
        sums[p][v] =
            hn::Add(sums[p][v], load_first(from + p * addend.row_stride + v * kLanes, count));
      });
    }
    if (run.finish.clamps) {
      each([&](int p, int v) HWY_ATTR {
        sums[p][v] = at_most(at_least(sums[p][v], splat(run.finish.low)), splat(run.finish.high));
      });
    }
  }
  const int64_t channels = run.channels;
  float* out = run.out + pixel * channels + channel;
  each([&](int p, int v)
           HWY_ATTR { store_first(sums[p][v], out + p * channels + v * kLanes, count); });
}

template <Kind kKind, int kPixels>
HWY_API void run_pixels(const StencilRun& run, int64_t pixel) {
  constexpr int kVectors = 8 / kPixels;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= run.channels; channel += kVectors * kLanes) {
    run_block<kKind, kPixels, kVectors>(run, pixel, channel, kLanes);
  }
  for (; channel + kLanes <= run.channels; channel += kLanes) {
    run_block<kKind, kPixels, 1>(run, pixel, channel, kLanes);
  }
  if (channel < run.channels) {
    for (int p = 0; p < kPixels; ++p) {
      run_block<kKind, 1, 1>(run, pixel + p, channel, run.channels - channel);
    }
  }
}

template <Kind kKind>
HWY_FLATTEN void run_stencil(const StencilRun& run) {
  int64_t pixel = 0;
  for (; pixel + 4 <= run.pixels; pixel += 4) run_pixels<kKind, 4>(run, pixel);
  for (; pixel + 2 <= run.pixels; pixel += 2) run_pixels<kKind, 2>(run, pixel);
  if (pixel < run.pixels) run_pixels<kKind, 1>(run, pixel);
}

}  // namespace

constinit const StencilRoutines StencilRoutines::RIDGELINE_ISA{
    run_stencil<Kind::kConvolve>, run_stencil<Kind::kMax>, run_stencil<Kind::kAverage>};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
