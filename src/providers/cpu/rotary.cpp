// RotaryEmbedding, on rows wherever they lie, such as the heads within a merged projection.
#include "providers/cpu/simd/rotary.h"

#include <algorithm>
#include <array>

#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

class Rotary : public Executor {
 public:
  explicit Rotary(const LoadContext& context) {
    const auto& routines = routines_for<RotaryRoutines>(context.device.instructions);
    const bool interleaved = context.chain.nodes[0]->attributes.integer("interleaved") != 0;
    turn_ = interleaved ? routines.interleaved : routines.halves;
  }

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    const int64_t depth = out.shape.back();
    const int64_t pairs = call.inputs[1].shape.back();
    const std::array views{&out, call.inputs.data(), &call.inputs[1], &call.inputs[2]};
    for_ranges(call.team, out.size() / depth, depth, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const auto [to, from, cos, sin] = rows_at(views, row);
        turn_(from, cos, sin, to, pairs);
        std::copy(from + 2 * pairs, from + depth, to + 2 * pairs);
      }
    });
  }

 private:
  // The views broadcast to the first. A token's few rows would not repay building a LoopNest.
  static std::array<float*, 4> rows_at(const std::array<const View*, 4>& views, int64_t row) {
    std::array<float*, 4> rows;
    std::ranges::transform(views, rows.begin(), &View::as<float>);
    const Sizes& shape = views[0]->shape;
    for (int back = 2; row > 0; ++back) {
      const int64_t size = shape.end()[-back];
      for (size_t i = 0; i < views.size(); ++i) {
        const int axis = views[i]->rank() - back;
        if (axis >= 0 && views[i]->shape[axis] > 1) rows[i] += row % size * views[i]->strides[axis];
      }
      row /= size;
    }
    return rows;
  }

  RotaryRoutines::Turn turn_;
};

}  // namespace

KernelSpecs rotary_kernels() {
  return {{.name = "rotary",
           .source = "rotary.cpp",
           .implements = {"RotaryEmbedding"},
           .inputs = {Layout::kRows},
           .outputs = {Layout::kRows},
           .accepts = accepts_float32,
           .load = load<Rotary>}};
}

}  // namespace ridgeline::cpu
