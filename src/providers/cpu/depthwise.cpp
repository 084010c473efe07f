// Convolution with one filter for each channel.
#include "providers/cpu/depthwise.h"

#include "providers/cpu/epilogue.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/stencil_walk.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

bool accepts(const Chain& chain) {
  return Epilogue::accepts(chain) && is_depthwise(*chain.nodes[0]);
}

struct DepthwiseScratch : ScratchPlan {
  DepthwiseScratch(const Chain& chain, const Operands& /*operands*/, const Device& /*device*/,
                   int threads)
      : epilogue(add(Epilogue::scratch_bytes(chain), threads)) {}

  Part epilogue;
};

class Depthwise : public Executor {
 public:
  explicit Depthwise(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        stencil_(routines_for<StencilRoutines>(device_.instructions)),
        window_(ops::Window::from(chain_.nodes[0]->attributes)),
        epilogue_(context),
        packed_(packed_taps(context)) {}

  void run(const Call& call) const override {
    const DepthwiseScratch scratch(chain_, call, device_, call.team.threads());
    const Result result(epilogue_, call, 1);
    walk_stencil(call, window_, *device_.tuning, [&](StencilRun& run, int64_t pixel, int member) {
      run.weights = reinterpret_cast<const float*>(packed_.get());
      run.finish = result.finish(pixel, 0);
      stencil_.convolve(run);
      result.complete(pixel, run.pixels, 0, run.channels,
                      scratch.epilogue.in(call.scratch, member));
    });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const StencilRoutines& stencil_;
  ops::Window window_;
  Epilogue epilogue_;
  WeightStore::Bytes packed_;
};

}  // namespace

bool is_depthwise(const Node& conv) {
  const Shape& weights = conv.inputs[1]->shape();
  return weights[1] == 1 && weights[0] == conv.attributes.integer("groups");
}

WeightStore::Bytes packed_taps(const LoadContext& context) {
  const Constant& weights = *context.chain.inputs[1]->constant;
  const Sizes shape{weights.shape()[0], element_count(std::span(weights.shape()).subspan(2))};
  const Permutation transpose{{shape, 0, {shape[1], 1}, 0, {1, shape[0]}}};
  return context.weights.packed(
      weights, "tap after tap", weights.size() * sizeof(float),
      [&](std::byte* to) { permute(transpose, DType::kFloat32, weights.evaluate().data(), to); },
      transpose);
}

KernelSpecs depthwise_kernels() {
  KernelSpecs specs;
  Epilogue::declare({.name = "depthwise",
                     .source = "depthwise.cpp",
                     .implements = {"Conv"},
                     .inputs = {Layout::kChannelsLast, Layout::kPacked},
                     .outputs = {Layout::kChannelsLast},
                     .accepts = accepts,
                     .load = load<Depthwise>,
                     .scratch_bytes = bytes_of<DepthwiseScratch>,
                     // The general kernel would fill one lane of each vector.
                     .efficiency = 8,
                     .families = {"stencil"}},
                    specs);
  return specs;
}

}  // namespace ridgeline::cpu
