// Max and average pooling.
#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/stencil_walk.h"

namespace ridgeline::cpu {
namespace {

class Pool : public Executor {
 public:
  explicit Pool(const LoadContext& context)
      : tuning_(*context.device.tuning),
        window_(ops::Window::from(context.chain.nodes[0]->attributes)) {
    const Node& node = *context.chain.nodes[0];
    const auto& stencil = routines_for<StencilRoutines>(context.device.instructions);
    const bool averages = node.is(ops::kAveragePool);
    pool_ = averages ? stencil.average : stencil.max;
    counts_padding_ = averages && node.attributes.integer("count_padding") != 0;
  }

  void run(const Call& call) const override {
    walk_stencil(call, window_, tuning_, [&](StencilRun& run, int64_t, int) {
      if (!counts_padding_) run.divisor = static_cast<float>(run.taps.size());
      pool_(run);
    });
  }

 private:
  const Tuning& tuning_;
  ops::Window window_;
  StencilRoutines::Run pool_;
  bool counts_padding_;
};

KernelSpec pool(std::string name, std::string op) {
  return {.name = std::move(name),
          .source = "pool.cpp",
          .implements = {std::move(op)},
          .inputs = {Layout::kChannelsLast},
          .outputs = {Layout::kChannelsLast},
          .accepts = accepts_float32,
          .load = load<Pool>,
          .families = {"stencil"}};
}

}  // namespace

KernelSpecs pool_kernels() {
  return {pool("max_pool", "MaxPool"), pool("average_pool", "AveragePool")};
}

}  // namespace ridgeline::cpu
