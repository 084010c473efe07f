// Convolution of any rank as an implicit matrix product on channels-last data. Windows are read
// where they lie, so nothing is unfolded.
#include "providers/cpu/convolution.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "providers/cpu/conv_borders.h"
#include "providers/cpu/conv_windows.h"
#include "providers/cpu/product.h"

namespace ridgeline::cpu {
namespace {

struct Filters {
  Filters(const Sizes& shape, const Chain& chain)
      : groups(chain.nodes[0]->attributes.integer("groups")),
        outputs(shape[0] / groups),
        channels(shape[1]),
        taps(element_count(std::span(shape).subspan(2))) {}

  int64_t depth() const { return taps * channels; }
  int64_t group_floats(const Arithmetic& arithmetic) const {
    return arithmetic.packed_floats(taps * arithmetic.words(channels), outputs);
  }

  // The depth runs over the taps, and within each over the channels.
  void pack(const float* weights, const Arithmetic& arithmetic, float* packed) const {
    const int64_t width = arithmetic.gemm().panel_width;
    const int64_t words = arithmetic.words(channels);
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t first = 0; first < outputs; first += width) {
        const float* from = weights + (group * outputs + first) * depth();
        float* panel = packed + group * group_floats(arithmetic) + first * taps * words;
        for (int64_t tap = 0; tap < taps; ++tap) {
          arithmetic.pack_panel(from + tap, taps, depth(), channels,
                                std::min(width, outputs - first), panel + tap * words * width);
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
                     int threads, bool native)
      : ConvolutionScratch(chain, operands, device, threads, {*chain.nodes[0], device, native}) {}

  ConvolutionScratch(const Chain& chain, const Operands& operands, const Device& device,
                     int threads, const Arithmetic& arithmetic)
      : filters(operands.inputs[1].shape, chain),
        windows(*chain.nodes[0], operands),
        epilogue(add(Epilogue::scratch_bytes(chain), threads)) {
    // Windows that overlap share one rounded image. Single pixels are rounded block by block.
    if (arithmetic.rounds() && filters.taps == 1 && windows.padded_bytes() == 0) {
      pixels.emplace(*this, arithmetic,
                     operands.outputs[0].size() / std::max<int64_t>(filters.outputs, 1),
                     filters.channels, device, threads);
    } else if (arithmetic.rounds()) {
      windows = ConvWindows(*chain.nodes[0], operands, arithmetic.words(filters.channels));
    } else if (windows.padded_bytes() > 0) {
      borders = ConvBorders::of(*chain.nodes[0], operands);
    }
    if (borders) windows.ignore_padding(operands);
    padded = borders ? add<float>(borders->room_floats()) : add(windows.padded_bytes());
    if (chain.inputs[1]->is_constant()) return;
    weights = add<float>(filters.groups * filters.group_floats(arithmetic));
  }

  Filters filters;
  ConvWindows windows;
  Part epilogue;
  std::optional<RoundedBlocks> pixels;
  std::optional<ConvBorders> borders;
  Part padded;
  Part weights;
};

class Convolution : public Executor {
 public:
  Convolution(const LoadContext& context, bool native)
      : chain_(context.chain),
        device_(context.device),
        arithmetic_(*chain_.nodes[0], device_, native),
        epilogue_(context) {
    if (chain_.inputs[1]->is_constant()) packed_ = packed_filters(context, arithmetic_);
  }

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    ConvolutionScratch scratch(chain_, call, device_, call.team.threads(), arithmetic_);
    const Filters& filters = scratch.filters;
    if (!packed_) {
      filters.pack(call.inputs[1].as<float>(), arithmetic_,
                   scratch.weights.in<float>(call.scratch));
    }

    Sizes matrices(out.rank());
    matrices[0] = filters.group_floats(arithmetic_);
    Product product{.left = image_of(call, scratch),
                    .left_rows = scratch.windows.origins(out),
                    .segments = scratch.windows.segments(),
                    .right = packed_ ? reinterpret_cast<const float*>(packed_.get())
                                     : scratch.weights.in<float>(call.scratch)};
    if (scratch.pixels) {
      product.segments = {{0, arithmetic_.words(filters.channels)}};
      product.rounding = &*scratch.pixels;
    }
    if (std::optional<ConvBorders>& borders = scratch.borders) {
      borders->fill(call, scratch.padded.in<float>(call.scratch), device_);
      product.find_rows = [&](int64_t first, std::span<const float*> rows) {
        borders->find_windows(first, rows);
      };
    }
    multiply(product, Result(epilogue_, call, 1, filters.groups, matrices), arithmetic_, device_,
             call, scratch.epilogue);
  }

 private:
  const float* image_of(const Call& call, const ConvolutionScratch& scratch) const {
    if (arithmetic_.rounds() && !scratch.pixels) {
      auto* room = scratch.padded.in<float>(call.scratch);
      scratch.windows.round_into(call, arithmetic_, room);
      return room;
    }
    const float zero = 0;
    return static_cast<const float*>(
        scratch.windows.image(call, scratch.padded.in(call.scratch), &zero, device_));
  }

  const Chain& chain_;
  const Device& device_;
  Arithmetic arithmetic_;
  Epilogue epilogue_;
  WeightStore::Bytes packed_;
};

}  // namespace

WeightStore::Bytes packed_filters(const LoadContext& context, const Arithmetic& arithmetic) {
  const GemmRoutines& gemm = arithmetic.gemm();
  const Constant& weights = *context.chain.inputs[1]->constant;
  const Filters filters(weights.shape(), context.chain);
  if (arithmetic.rounds()) {
    return arithmetic.packed(context.chain.inputs[1]->constant,
                             {filters.groups, filters.taps, filters.channels, filters.outputs,
                              filters.taps, filters.depth()},
                             context.weights);
  }
  return context.weights.packed(
      weights,
      fmt::format("{} groups of filters in panels of {}", filters.groups, gemm.panel_width),
      filters.groups * filters.group_floats(arithmetic) * sizeof(float),
      [&](std::byte* to) {
        filters.pack(weights.evaluate().values<float>().data(), arithmetic,
                     reinterpret_cast<float*>(to));
      },
      panel_permutation(gemm, filters.groups, {filters.taps, filters.channels}, {1, filters.taps},
                        filters.outputs, filters.depth()));
}

KernelSpecs convolution_kernels() {
  KernelSpecs specs;
  for (const bool packed : {true, false}) {
    const KernelSpec spec{
        .name = packed ? "conv" : "conv_unpacked",
        .source = "convolution.cpp",
        .implements = {"Conv"},
        .inputs = {Layout::kChannelsLast, packed ? Layout::kPacked : Layout::kRowMajor},
        .outputs = {Layout::kChannelsLast},
        .accepts =
            [packed](const Chain& chain) {
              return Epilogue::accepts(chain) && chain.inputs[1]->is_constant() == packed;
            },
        .families = {"gemm"}};
    for (const KernelSpec& each : plain_and_native<Convolution, ConvolutionScratch>(spec)) {
      Epilogue::declare(each, specs);
    }
  }
  return specs;
}

}  // namespace ridgeline::cpu
