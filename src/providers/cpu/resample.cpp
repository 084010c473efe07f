// Resizing along one axis, in either layout. In memory order the tensor is [outer, axis, inner],
// and each run of inner elements of the result is a weighted sum of a few runs of the input.
#include "ops/resample.h"

#include <algorithm>
#include <cstring>

#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

using Taps = std::span<const ops::ResampleTaps::Tap>;

// The pass is bound by memory, so the vectors that every target has are enough. Each lane rounds
// its products and sums as a lone float does.
using Floats = float __attribute__((vector_size(16)));

template <class T>
void blend(const float* from, int64_t stride, Taps taps, float* to) {
  const auto term = [&](const ops::ResampleTaps::Tap& tap) {
    T x;
    std::memcpy(&x, from + tap.position * stride, sizeof x);
    return x * static_cast<float>(tap.weight);
  };
  T sum = term(taps[0]);
  for (const auto& tap : taps.subspan(1)) sum += term(tap);
  std::memcpy(to, &sum, sizeof sum);
}

void blend_run(const float* from, int64_t length, Taps taps, float* to) {
  constexpr int64_t kLanes = sizeof(Floats) / sizeof(float);
  if (length >= kLanes && taps.size() == 1 && taps[0].weight == 1) {
    std::copy_n(from + taps[0].position * length, length, to);
    return;
  }
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) blend<Floats>(from + i, length, taps, to + i);
  for (; i < length; ++i) blend<float>(from + i, length, taps, to + i);
}

class Resample : public Executor {
 public:
  Resample(const LoadContext& context, Layout layout)
      : attributes_(context.chain.nodes[0]->attributes),
        axis_(static_cast<int>(attributes_.integer("axis"))),
        outside_(static_cast<float>(attributes_.real("outside"))),
        channels_last_(layout == Layout::kChannelsLast) {}

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    const int64_t size = call.inputs[0].shape[axis_];
    const int64_t length = out.shape[axis_];
    const int64_t inner = element_count(std::span(out.shape).subspan(axis_ + 1)) *
                          (channels_last_ ? out.shape[1] : 1);
    const ops::ResampleTaps table(attributes_.bound(call.bindings), size);
    for_ranges(call.team, out.size() / inner, inner, [&](int64_t begin, int64_t end, int) {
      const float* from = call.inputs[0].as<float>() + begin / length * size * inner;
      float* to = out.as<float>() + begin * inner;
      for (int64_t run = begin, position = begin % length; run < end; ++run, to += inner) {
        if (const Taps taps = table.of(position); taps.empty()) {
          std::fill_n(to, inner, outside_);
        } else {
          blend_run(from, inner, taps, to);
        }
        if (++position == length) {
          position = 0;
          from += size * inner;
        }
      }
    });
  }

 private:
  const Attributes& attributes_;
  int axis_;
  float outside_;
  bool channels_last_;
};

KernelSpec resample(std::string name, Layout layout) {
  return {std::move(name),
          "resample.cpp",
          {"Resample"},
          {layout},
          {layout},
          [=](const Chain& chain) {
            return accepts_float32(chain) &&
                   (layout == Layout::kRowMajor || chain.nodes[0]->attributes.integer("axis") > 1);
          },
          [=](const LoadContext& context) { return std::make_unique<Resample>(context, layout); }};
}

}  // namespace

KernelSpecs resample_kernels() {
  return {resample("resample_channels_last", Layout::kChannelsLast),
          resample("resample", Layout::kRowMajor)};
}

}  // namespace ridgeline::cpu
