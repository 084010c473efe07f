// Depthwise convolution and max pooling of 8-bit codes.
#include <algorithm>
#include <array>

#include "ops/quantize.h"
#include "providers/cpu/depthwise.h"
#include "providers/cpu/integer_epilogue.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/byte_stencil.h"
#include "providers/cpu/stencil_walk.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// The sums of so many pixels stay in L1 until they are rescaled.
constexpr int64_t kSummedPixels = 60;

ByteRun byte_run(const StencilRun& run, const View& input) {
  return {input.as<uint8_t>(),
          input.dtype == DType::kInt8,
          run.origin,
          run.input_step,
          run.taps,
          run.pixels,
          run.channels};
}

struct ByteDepthwiseScratch : ScratchPlan {
  ByteDepthwiseScratch(const Chain& chain, const Operands& operands, const Device& /*device*/,
                       int threads)
      : zeros(add<int32_t>(operands.inputs[1].shape[0] + kSumColumns)),
        epilogue(add(IntegerEpilogue::scratch_bytes(chain, kSummedPixels), threads)) {}

  Part zeros;
  Part epilogue;
};

class ByteDepthwise : public Executor {
 public:
  explicit ByteDepthwise(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        stencil_(routines_for<ByteStencilRoutines>(device_.instructions)),
        window_(ops::Window::from(chain_.nodes[0]->attributes)),
        epilogue_(context, 1) {
    const Constant& weights = *chain_.inputs[1]->constant;
    const int64_t count = weights.size() + kSumColumns;
    packed_ = context.weights.packed(
        weights, "tap after tap, in 16 bits", count * sizeof(int16_t), [&](std::byte* bytes) {
          auto* to = reinterpret_cast<int16_t*>(bytes);
          const Tensor codes = weights.evaluate();
          const int64_t taps = element_count(window_.size);
          std::fill_n(to, count, 0);
          for (int64_t i = 0; i < codes.size(); ++i) {
            to[i % taps * weights.shape()[0] + i / taps] =
                static_cast<int16_t>(code_at(codes.data(), codes.dtype(), i));
          }
        });
  }

  void run(const Call& call) const override {
    const ByteDepthwiseScratch scratch(chain_, call, device_, call.team.threads());
    const IntegerResult result(epilogue_, call);
    const int64_t channels = result.columns();
    auto* zeros = scratch.zeros.in<int32_t>(call.scratch);
    for (int64_t i = 0; i < channels; ++i) zeros[i] = code_at(call.inputs[3], i);
    std::fill_n(zeros + channels, kSumColumns, 0);

    walk_stencil(call, window_, *device_.tuning, [&](StencilRun& whole, int64_t pixel, int member) {
      std::byte* sums = scratch.epilogue.in(call.scratch, member);
      for (int64_t done = 0; done < whole.pixels; done += kSummedPixels) {
        for (int64_t channel = 0; channel < channels; channel += kSumColumns) {
          ByteRun run = byte_run(whole, call.inputs[0]);
          run.origin += done * run.input_step + channel;
          run.pixels = std::min(kSummedPixels, whole.pixels - done);
          run.channels = std::min(kSumColumns, channels - channel);
          const IntegerResult::Block block{pixel + done, run.pixels, channel, run.channels};
          std::array<int32_t, kSumColumns> start;
          result.start(block, start.data());
          stencil_.convolve(run,
                            {reinterpret_cast<const int16_t*>(packed_.get()) + channel,
                             zeros + channel, code_at(call.inputs[2]), start.data()},
                            reinterpret_cast<int32_t*>(sums));
          result.complete(block, sums);
        }
      }
    });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const ByteStencilRoutines& stencil_;
  ops::Window window_;
  IntegerEpilogue epilogue_;
  WeightStore::Bytes packed_;
};

class ByteMaxPool : public Executor {
 public:
  explicit ByteMaxPool(const LoadContext& context)
      : device_(context.device), window_(ops::Window::from(context.chain.nodes[0]->attributes)) {}

  void run(const Call& call) const override {
    const auto& stencil = routines_for<ByteStencilRoutines>(device_.instructions);
    walk_stencil(call, window_, *device_.tuning, [&](StencilRun& run, int64_t pixel, int) {
      stencil.max(byte_run(run, call.inputs[0]),
                  call.outputs[0].as<uint8_t>() + pixel * run.channels);
    });
  }

 private:
  const Device& device_;
  ops::Window window_;
};

}  // namespace

KernelSpecs integer_stencil_kernels() {
  KernelSpecs specs{
      {.name = "int8_max_pool",
       .source = "integer_stencil.cpp",
       .implements = {"MaxPool"},
       .inputs = {Layout::kChannelsLast},
       .outputs = {Layout::kChannelsLast},
       .accepts = [](const Chain& chain) { return ops::is_byte(chain.inputs[0]->dtype()); },
       .load = load<ByteMaxPool>,
       .families = {"stencil"}}};
  IntegerEpilogue::declare({.name = "int8_depthwise",
                            .source = "integer_stencil.cpp",
                            .implements = {"IntegerConv"},
                            .inputs = {Layout::kChannelsLast, Layout::kPacked},
                            .outputs = {Layout::kChannelsLast},
                            .accepts =
                                [](const Chain& chain) {
                                  return IntegerEpilogue::accepts(chain) &&
                                         is_depthwise(*chain.nodes[0]);
                                },
                            .load = load<ByteDepthwise>,
                            .scratch_bytes = bytes_of<ByteDepthwiseScratch>,
                            // The general kernel would fill one lane of each vector.
                            .efficiency = 16,
                            .families = {"stencil"}},
                           specs);
  return specs;
}

}  // namespace ridgeline::cpu
