// Convolution with one filter for each channel.
#include "providers/cpu/epilogue.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/stencil_walk.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

bool accepts(const Chain& chain) {
  const Shape& weights = chain.inputs[1]->shape();
  return Epilogue::accepts(chain) && weights[1] == 1 &&
         weights[0] == chain.nodes[0]->attributes.integer("groups");
}

struct Scratch : ScratchPlan {
  Scratch(const Chain& chain, const Operands& /*operands*/, const Device& /*device*/, int threads)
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
        epilogue_(context) {
    const Constant& weights = *chain_.inputs[1]->constant;
    const Sizes shape{weights.shape()[0], element_count(window_.size)};
    const Permutation transpose{{shape, 0, {shape[1], 1}, 0, {1, shape[0]}}};
    packed_ = context.weights.packed(
        weights, "tap after tap", weights.size() * sizeof(float),
        [&](std::byte* to) { permute(transpose, DType::kFloat32, weights.evaluate().data(), to); },
        transpose);
  }

  void run(const Call& call) const override {
    const Scratch scratch(chain_, call, device_, call.team.threads());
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

KernelSpecs depthwise_kernels() {
  KernelSpecs specs;
  Epilogue::declare({.name = "depthwise",
                     .source = "depthwise.cpp",
                     .implements = {"Conv"},
                     .inputs = {Layout::kChannelsLast, Layout::kPacked},
                     .outputs = {Layout::kChannelsLast},
                     .accepts = accepts,
                     .load = load<Depthwise>,
                     .scratch_bytes = bytes_of<Scratch>,
                     // The general kernel would fill one lane of each vector.
                     .efficiency = 8,
                     .families = {"stencil"}},
                    specs);
  return specs;
}

}  // namespace ridgeline::cpu
