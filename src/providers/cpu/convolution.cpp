// Convolution of any rank as an implicit matrix product on channels-last data. A row of the left
// operand is an output pixel's window, read where it lies as a few contiguous segments, so nothing
// is unfolded. Only an input that needs padding is copied.
#include "providers/cpu/convolution.h"

#include <fmt/core.h>

#include "ops/window.h"
#include "providers/cpu/copy.h"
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

// The input with its padding, in channels-last order. It has no data yet.
View padded_view(const View& input, const Attributes& attributes, const Bindings& bindings) {
  const ops::Window window = ops::Window::from(attributes);
  View padded{input.dtype, nullptr, input.shape, Sizes(input.rank(), 1)};
  int64_t stride = input.shape[1];
  for (int axis = input.rank() - 1; axis >= 2; --axis) {
    padded.shape[axis] += window.pads_before[axis - 2].evaluate(bindings) +
                          window.pads_after[axis - 2].evaluate(bindings);
    padded.strides[axis] = stride;
    stride *= padded.shape[axis];
  }
  padded.strides[0] = stride;
  return padded;
}

struct ConvolutionScratch : ScratchPlan {
  ConvolutionScratch(const Chain& chain, const Operands& operands, const Device& device,
                     int threads)
      : image(padded_view(operands.inputs[0], chain.nodes[0]->attributes, operands.bindings)),
        epilogue(add(Epilogue::scratch_bytes(chain), threads)) {
    if (image.shape != operands.inputs[0].shape) padded = add<float>(image.size());
    if (chain.inputs[1]->is_constant()) return;
    const Filters filters(operands.inputs[1].shape, chain);
    weights = add<float>(filters.groups *
                         filters.group_floats(routines_for<GemmRoutines>(device.instructions)));
  }

  View image;
  Part epilogue;
  Part padded;
  Part weights;
};

std::vector<Segment> segments_of(const View& image, const ops::Window& window,
                                 const Filters& filters) {
  Sizes tap_strides;
  for (size_t i = 0; i < window.size.size(); ++i) {
    tap_strides.push_back(image.strides[i + 2] * window.dilations[i]);
  }
  const LoopNest taps = LoopNest::merged(window.size, {&tap_strides, 1});
  std::vector<Segment> segments;
  for (int64_t tap = 0; tap < filters.taps; ++tap) {
    const int64_t offset = taps.offset(0, tap);
    if (segments.empty() || segments.back().offset + segments.back().length != offset) {
      segments.push_back({offset, 0});
    }
    segments.back().length += filters.channels;
  }
  return segments;
}

class Convolution : public Executor {
 public:
  explicit Convolution(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        gemm_(routines_for<GemmRoutines>(device_.instructions)),
        window_(ops::Window::from(chain_.nodes[0]->attributes)),
        epilogue_(context) {
    if (chain_.inputs[1]->is_constant()) packed_ = packed_filters(context);
  }

  void run(const Call& call) const override {
    const View& input = call.inputs[0];
    const View& out = call.outputs[0];
    const Filters filters(call.inputs[1].shape, chain_);
    ConvolutionScratch scratch(chain_, call, device_, call.team.threads());
    View& image = scratch.image;
    image.data = input.data;
    if (image.shape != input.shape) {
      image.data = scratch.padded.in(call.scratch);
      Sizes before = evaluate(window_.pads_before, call.bindings);
      before.insert(before.begin(), {0, 0});
      const float zero = 0;
      copy_padded(input, image, before, &zero, device_, call.team);
    }
    if (!packed_) {
      filters.pack(call.inputs[1].as<float>(), gemm_, scratch.weights.in<float>(call.scratch));
    }

    // The result's row axes: groups, batch, then the spatial ones.
    Sizes rows{filters.groups, out.shape[0]};
    Sizes row_strides{filters.channels, image.strides[0]};
    for (int axis = 2; axis < out.rank(); ++axis) {
      rows.push_back(out.shape[axis]);
      row_strides.push_back(image.strides[axis] * window_.strides[axis - 2]);
    }
    Sizes matrices(out.rank());
    matrices[0] = filters.group_floats(gemm_);
    const Product product{.left = image.as<float>(),
                          .left_rows = LoopNest::merged(rows, {&row_strides, 1}),
                          .segments = segments_of(image, window_, filters),
                          .right = packed_ ? reinterpret_cast<const float*>(packed_.get())
                                           : scratch.weights.in<float>(call.scratch)};
    multiply(product, Result(epilogue_, call, 1, filters.groups, matrices), gemm_, device_, call,
             scratch.epilogue);
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const GemmRoutines& gemm_;
  ops::Window window_;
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
