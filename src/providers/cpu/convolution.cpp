// Convolution of any rank as an implicit matrix product on channels-last data. Windows are read
// where they lie, so nothing is unfolded.
#include "providers/cpu/convolution.h"

#include <fmt/core.h>

#include "providers/cpu/conv_windows.h"
#include "providers/cpu/product.h"
#include "providers/cpu/routines.h"

namespace ridgeline::cpu {
namespace {

struct Filters {
  Filters(const Sizes& shape, const Chain& chain)
      : groups(chain.nodes[0]->attributes.integer("groups")),
        outputs(shape[0] / groups),
        channels(shape[1]),
        taps(element_count(std::span(shape).subspan(2))) {}

  int64_t depth() const { return taps * channels; }
  int64_t group_floats(const GemmRoutines& gemm) const {
    return packed_size(gemm, depth(), outputs);
  }

  // The depth runs over the taps, and within each over the channels.
  void pack(const float* weights, const GemmRoutines& gemm, float* packed) const {
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t first = 0; first < outputs; first += gemm.panel_width) {
        const float* from = weights + (group * outputs + first) * depth();
        float* panel = packed + group * group_floats(gemm) + first * depth();
        for (int64_t tap = 0; tap < taps; ++tap) {
          gemm.pack_panel(from + tap, taps, depth(), channels,
                          std::min(gemm.panel_width, outputs - first),
                          panel + tap * channels * gemm.panel_width);
        }
      }
    }
  }

  int64_t groups;
  int64_t outputs;   // Of one group.
  int64_t channels;  // Of one group.
  int64_t taps;
};

struct ConvolutionScratch : ScratchPlan {
  ConvolutionScratch(const Chain& chain, const Operands& operands, const Device& device,
                     int threads)
      : windows(*chain.nodes[0], operands),
        epilogue(add(Epilogue::scratch_bytes(chain), threads)),
        padded(add(windows.padded_bytes())) {
    if (chain.inputs[1]->is_constant()) return;
    const Filters filters(operands.inputs[1].shape, chain);
    weights = add<float>(filters.groups *
                         filters.group_floats(routines_for<GemmRoutines>(device.instructions)));
  }

  ConvWindows windows;
  Part epilogue;
  Part padded;
  Part weights;
};

class Convolution : public Executor {
 public:
  explicit Convolution(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        gemm_(routines_for<GemmRoutines>(device_.instructions)),
        epilogue_(context) {
    if (chain_.inputs[1]->is_constant()) packed_ = packed_filters(context);
  }

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    const Filters filters(call.inputs[1].shape, chain_);
    const ConvolutionScratch scratch(chain_, call, device_, call.team.threads());
    const float zero = 0;
    const void* image =
        scratch.windows.image(call, scratch.padded.in(call.scratch), &zero, device_);
    if (!packed_) {
      filters.pack(call.inputs[1].as<float>(), gemm_, scratch.weights.in<float>(call.scratch));
    }

    Sizes matrices(out.rank());
    matrices[0] = filters.group_floats(gemm_);
    const Product product{.left = static_cast<const float*>(image),
                          .left_rows = scratch.windows.origins(out),
                          .segments = scratch.windows.segments(),
                          .right = packed_ ? reinterpret_cast<const float*>(packed_.get())
                                           : scratch.weights.in<float>(call.scratch)};
    multiply(product, Result(epilogue_, call, 1, filters.groups, matrices), gemm_, device_, call,
             scratch.epilogue);
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const GemmRoutines& gemm_;
  Epilogue epilogue_;
  WeightStore::Bytes packed_;
};

}  // namespace

WeightStore::Bytes packed_filters(const LoadContext& context) {
  const auto& gemm = routines_for<GemmRoutines>(context.device.instructions);
  const Constant& weights = *context.chain.inputs[1]->constant;
  const Filters filters(weights.shape(), context.chain);
  return context.weights.packed(
      weights,
      fmt::format("{} groups of filters in panels of {}", filters.groups, gemm.panel_width),
      filters.groups * filters.group_floats(gemm) * sizeof(float),
      [&](std::byte* to) {
        filters.pack(weights.evaluate().values<float>().data(), gemm, reinterpret_cast<float*>(to));
      },
      panel_permutation(gemm, filters.groups, {filters.taps, filters.channels}, {1, filters.taps},
                        filters.outputs, filters.depth()));
}

KernelSpecs convolution_kernels() {
  KernelSpecs specs;
  for (const bool packed : {true, false}) {
    Epilogue::declare(
        {.name = packed ? "conv" : "conv_unpacked",
         .source = "convolution.cpp",
         .implements = {"Conv"},
         .inputs = {Layout::kChannelsLast, packed ? Layout::kPacked : Layout::kRowMajor},
         .outputs = {Layout::kChannelsLast},
         .accepts =
             [packed](const Chain& chain) {
               return Epilogue::accepts(chain) && chain.inputs[1]->is_constant() == packed;
             },
         .load = load<Convolution>,
         .scratch_bytes = bytes_of<ConvolutionScratch>,
         .families = {"gemm"}},
        specs);
  }
  return specs;
}

}  // namespace ridgeline::cpu
