#include "providers/cpu/simd/stencil.h"

#include "providers/cpu/prefetch.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

enum class Kind : uint8_t { kConvolve, kMax, kAverage };

// Where the taps come in rows of kRow neighbouring pixels, and the window moves by one pixel, each
// input is loaded once for all the outputs that take it. Each still takes its taps in order.
template <int kRow, int kPixels>
HWY_API void convolve_sliding(const StencilRun& run, int64_t origin, int64_t channel,
                              Vec (&sums)[kPixels][1]) {
  const int64_t channels = run.channels;
  for (size_t first = 0; first < run.taps.size(); first += kRow) {
    const float* from = run.weights + run.taps[first].weight + channel;
    Vec weights[kRow];
    RIDGELINE_UNROLL
    for (int t = 0; t < kRow; ++t, from = opaque(from + channels)) weights[t] = load(from);
    from = run.input + (origin + run.taps[first].input);
    RIDGELINE_UNROLL
    for (int i = 0; i < kPixels + kRow - 1; ++i, from = opaque(from + channels)) {
      const Vec x = load(from);
      RIDGELINE_UNROLL
      for (int t = 0; t < kRow; ++t) {
        if (i - t >= 0 && i - t < kPixels) multiply_into(sums[i - t][0], x, weights[t]);
      }
    }
  }
}

// The length of such rows in a run; 1 if it has none.
int64_t sliding_row(const StencilRun& run) {
  const auto follows = [&](size_t i) {
    return run.taps[i].input == run.taps[i - 1].input + run.channels &&
           run.taps[i].weight == run.taps[i - 1].weight + run.channels;
  };
  size_t length = 1;
  while (run.input_step == run.channels && length < run.taps.size() && follows(length)) ++length;
  return static_cast<int64_t>(length);
}

// Eight chains hide the FMA's latency. `count` lanes of each vector are real.
template <Kind kKind, int kPixels, int kVectors, int kRow = 1>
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
  if constexpr (kRow > 1) convolve_sliding<kRow>(run, origin, channel, sums);
  for (const Tap& tap : run.taps.first(kRow > 1 ? 0 : run.taps.size())) {
    const float* from = run.input + (origin + tap.input);
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Vec weight = zero();
      if constexpr (kKind == Kind::kConvolve) {
        weight = load_first(run.weights + tap.weight + channel + v * kLanes, count);
      }
      RIDGELINE_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const Vec x = load_first(from + p * step + v * kLanes, count);
        sums[p][v] = kKind == Kind::kConvolve ? hn::MulAdd(x, weight, sums[p][v])
                     : kKind == Kind::kMax    ? maximum(sums[p][v], x)
                                              : hn::Add(sums[p][v], x);
      }
    }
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

template <Kind kKind, int kPixels, int kRow = 1>
HWY_API void run_pixels(const StencilRun& run, int64_t pixel) {
  constexpr int kVectors = 8 / kPixels;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= run.channels; channel += kVectors * kLanes) {
    run_block<kKind, kPixels, kVectors, kRow>(run, pixel, channel, kLanes);
  }
  if constexpr (kVectors > 4) {
    if (channel + 4 * kLanes <= run.channels) {
      run_block<kKind, kPixels, 4>(run, pixel, channel, kLanes);
      channel += 4 * kLanes;
    }
  }
  for (; kVectors > 1 && channel + kLanes <= run.channels; channel += kLanes) {
    run_block<kKind, kPixels, 1>(run, pixel, channel, kLanes);
  }
  if (channel < run.channels) {
    for (int p = 0; p < kPixels; ++p) {
      run_block<kKind, 1, 1>(run, pixel + p, channel, run.channels - channel);
    }
  }
}

// Returns how many pixels it has done.
template <int kRow>
HWY_FLATTEN HWY_NOINLINE int64_t run_sliding(const StencilRun& run) {
  int64_t pixel = 0;
  for (; pixel + 8 <= run.pixels; pixel += 8) run_pixels<Kind::kConvolve, 8, kRow>(run, pixel);
  return pixel;
}

template <Kind kKind>
HWY_FLATTEN void run_stencil(const StencilRun& run) {
  int64_t pixel = 0;
  if (kKind == Kind::kConvolve && run.pixels >= 8) {
    // Rows of three share too little to make up for taking half a cache line at a time.
    const int64_t row = sliding_row(run);
    if (row == 5) pixel = run_sliding<5>(run);
    if (row == 7) pixel = run_sliding<7>(run);
  }
  for (; pixel + 4 <= run.pixels; pixel += 4) run_pixels<kKind, 4>(run, pixel);
  for (; pixel + 2 <= run.pixels; pixel += 2) run_pixels<kKind, 2>(run, pixel);
  if (pixel < run.pixels) run_pixels<kKind, 1>(run, pixel);
}

}  // namespace

constinit const StencilRoutines StencilRoutines::RIDGELINE_ISA{
    run_stencil<Kind::kConvolve>, run_stencil<Kind::kMax>, run_stencil<Kind::kAverage>};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
