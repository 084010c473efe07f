// Softmax along any axis. A line that is not contiguous goes through scratch.
#include "providers/cpu/simd/softmax.h"

#include <array>

#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

int64_t axis_of(const Chain& chain) { return chain.nodes[0]->attributes.integer("axis"); }

struct SoftmaxScratch : ScratchPlan {
  SoftmaxScratch(const Chain& chain, const Operands& operands, const Device& /*device*/,
                 int threads) {
    const int64_t axis = axis_of(chain);
    contiguous = operands.inputs[0].strides[axis] == 1 && operands.outputs[0].strides[axis] == 1;
    if (!contiguous) line = add<float>(operands.outputs[0].shape[axis], threads);
  }

  bool contiguous;
  Part line;
};

class Softmax : public Executor {
 public:
  explicit Softmax(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        routines_(routines_for<SoftmaxRoutines>(device_.instructions)) {}

  void run(const Call& call) const override {
    const View& in = call.inputs[0];
    const View& out = call.outputs[0];
    const SoftmaxScratch scratch(chain_, call, device_, call.team.threads());
    const int64_t axis = axis_of(chain_);
    const int64_t length = out.shape[axis];
    Sizes others = out.shape;
    others[axis] = 1;
    const LoopNest lines = LoopNest::in_memory_order(others, std::array{out.strides, in.strides});
    for_ranges(call.team, out.size() / length, 4 * length,
               [&](int64_t begin, int64_t end, int member) {
                 for (int64_t i = begin; i < end; ++i) {
                   const float* from = in.as<float>() + lines.offset(1, i);
                   float* to = out.as<float>() + lines.offset(0, i);
                   if (scratch.contiguous) {
                     routines_.softmax(from, to, length);
                     continue;
                   }
                   auto* line = scratch.line.in<float>(call.scratch, member);
                   copy_elements(from, in.strides[axis], line, 1, length, sizeof(float));
                   routines_.softmax(line, line, length);
                   copy_elements(line, 1, to, out.strides[axis], length, sizeof(float));
                 }
               });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const SoftmaxRoutines& routines_;
};

}  // namespace

KernelSpecs softmax_kernels() {
  return {{.name = "softmax",
           .source = "softmax.cpp",
           .implements = {"Softmax"},
           .inputs = {Layout::kStrided},
           .outputs = {Layout::kStrided},
           .accepts = accepts_float32,
           .load = load<Softmax>,
           .scratch_bytes = bytes_of<SoftmaxScratch>}};
}

}  // namespace ridgeline::cpu
