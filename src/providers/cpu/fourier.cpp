// The Fourier transform: the operator's own, in double precision, with the signals shared out.
#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// A task makes its own table of roots, which takes about as long as a few transforms.
constexpr int64_t kLeastSignalsPerTask = 8;

class SharedFourier : public Executor {
 public:
  explicit SharedFourier(const LoadContext& context) : node_(*context.chain.nodes[0]) {}

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    const int64_t length = out.shape[out.rank() - 2];
    const int64_t signals = out.size() / length / 2;
    const int64_t tasks =
        std::clamp<int64_t>(std::min(signals / kLeastSignalsPerTask, out.size() / kTaskElements), 1,
                            call.team.threads());
    call.team.for_each(tasks, [&](int64_t task, int) {
      const int64_t first = signals * task / tasks;
      const auto part_of = [&](const View& view) {
        return std::array{
            Tensor::borrow(view.dtype, {signals * (task + 1) / tasks - first, length, 2},
                           view.as<std::byte>() + first * length * 2 * dtype_size(view.dtype))};
      };
      node_.op->evaluate({*node_.op, node_.attributes, part_of(call.inputs[0]), part_of(out)});
    });
  }

 private:
  const Node& node_;
};

}  // namespace

KernelSpecs fourier_kernels() {
  return {{.name = "fourier",
           .source = "fourier.cpp",
           .implements = {"Fourier"},
           .inputs = {Layout::kRowMajor},
           .outputs = {Layout::kRowMajor},
           .accepts = accepts_any,
           .load = load<SharedFourier>}};
}

}  // namespace ridgeline::cpu
