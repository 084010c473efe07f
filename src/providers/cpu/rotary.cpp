// RotaryEmbedding, on rows wherever they lie, such as the heads within a merged projection.
#include "providers/cpu/simd/rotary.h"

#include <algorithm>
#include <array>

#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

constexpr int kMaxRotaryRank = 6;

// Goes through the rows of four views that broadcast to the first, in the order of its memory. A
// token's few rows would not repay the allocations of a LoopNest.
class RowWalk {
 public:
  explicit RowWalk(const std::array<const View*, 4>& views) {
    for (int back = 2; back <= views[0]->rank(); ++back) {
      Axis axis{.size = views[0]->shape.end()[-back]};
      if (axis.size == 1) continue;
      for (size_t i = 0; i < views.size(); ++i) {
        const int own = views[i]->rank() - back;
        if (own >= 0 && views[i]->shape[own] > 1) axis.strides[i] = views[i]->strides[own];
      }
      int place = count_++;
      for (; place > 0 && axes_[place - 1].strides[0] > axis.strides[0]; --place) {
        axes_[place] = axes_[place - 1];
      }
      axes_[place] = axis;
    }
  }

  int64_t offset(size_t view) const { return offsets_[view]; }

  // From the first row.
  void seek(int64_t row) {
    for (int i = 0; i < count_; row /= axes_[i++].size) move(axes_[i], row % axes_[i].size);
  }

  void step() {
    for (int i = 0; i < count_; ++i) {
      if (axes_[i].index + 1 < axes_[i].size) return move(axes_[i], 1);
      move(axes_[i], -axes_[i].index);
    }
  }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t index = 0;
    std::array<int64_t, 4> strides{};
  };

  void move(Axis& axis, int64_t by) {
    axis.index += by;
    for (size_t i = 0; i < offsets_.size(); ++i) offsets_[i] += by * axis.strides[i];
  }

  std::array<Axis, kMaxRotaryRank> axes_;  // The innermost first.
  int count_ = 0;
  std::array<int64_t, 4> offsets_{};
};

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
    const RowWalk start(views);
    for_ranges(call.team, out.size() / depth, depth, [&](int64_t begin, int64_t end, int) {
      RowWalk walk = start;
      walk.seek(begin);
      for (int64_t row = begin; row < end; ++row, walk.step()) {
        float* to = out.as<float>() + walk.offset(0);
        const float* from = views[1]->as<float>() + walk.offset(1);
        turn_(from, views[2]->as<float>() + walk.offset(2), views[3]->as<float>() + walk.offset(3),
              to, pairs);
        std::copy(from + 2 * pairs, from + depth, to + 2 * pairs);
      }
    });
  }

 private:
  RotaryRoutines::Turn turn_;
};

}  // namespace

KernelSpecs rotary_kernels() {
  return {{.name = "rotary",
           .source = "rotary.cpp",
           .implements = {"RotaryEmbedding"},
           .inputs = {Layout::kRows},
           .outputs = {Layout::kRows},
           .accepts =
               [](const Chain& chain) {
                 return accepts_float32(chain) && chain.outputs[0]->rank() <= kMaxRotaryRank;
               },
           .load = load<Rotary>}};
}

}  // namespace ridgeline::cpu
