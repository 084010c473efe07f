// Kernels that only move elements: layout conversions, Concat and Pad.
#include "ops/padding.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/kernels.h"

namespace ridgeline::cpu {
namespace {

class Mover : public Executor {
 public:
  explicit Mover(const LoadContext& context) : chain_(context.chain), device_(context.device) {}

 protected:
  const Attributes& attributes() const { return chain_.nodes[0]->attributes; }
  const Device& device() const { return device_; }

 private:
  const Chain& chain_;
  const Device& device_;
};

class Convert : public Mover {
 public:
  using Mover::Mover;

  void run(const Call& call) const override {
    copy(call.inputs[0], call.outputs[0], device(), call.team);
  }
};

class Concat : public Mover {
 public:
  using Mover::Mover;

  void run(const Call& call) const override {
    const auto axis = static_cast<int>(attributes().integer("axis"));
    int64_t start = 0;
    for (const View& part : call.inputs) {
      copy(part, narrowed(call.outputs[0], axis, start, part.shape[axis]), device(), call.team);
      start += part.shape[axis];
    }
  }
};

class Pad : public Mover {
 public:
  using Mover::Mover;

  void run(const Call& call) const override {
    const View& in = call.inputs[0];
    const View& out = call.outputs[0];
    const Sizes before = evaluate(attributes().dims("before"), call.bindings);
    const ops::PadSource source = ops::pad_source(attributes());
    if (source == nullptr) {
      return copy_padded(in, out, before, call.inputs[1].data, device(), call.team);
    }
    // The filled region grows from the input by one axis at a time.
    View filled = out;
    for (int axis = 0; axis < out.rank(); ++axis) {
      filled = narrowed(std::move(filled), axis, before[axis], in.shape[axis]);
    }
    copy(in, filled, device(), call.team);
    for (int axis = 0; axis < out.rank(); ++axis) {
      repeat(filled, axis, source, -before[axis], 0, call.team);
      repeat(filled, axis, source, in.shape[axis], out.shape[axis] - before[axis], call.team);
      filled = narrowed(std::move(filled), axis, -before[axis], out.shape[axis]);
    }
  }

 private:
  // Fills the positions [begin, end), which lie outside `filled`. Those whose sources are evenly
  // spaced take one copy.
  void repeat(const View& filled, int axis, ops::PadSource source, int64_t begin, int64_t end,
              Team& team) const {
    const auto source_of = [&](int64_t position) { return source(position, filled.shape[axis]); };
    for (int64_t count = 0; begin < end; begin += count) {
      const int64_t first = source_of(begin);
      const int64_t step = begin + 1 < end ? source_of(begin + 1) - first : 0;
      count = 1;
      while (begin + count < end && source_of(begin + count) == first + count * step) ++count;
      View from = narrowed(filled, axis, first, count);
      from.strides[axis] *= step;
      copy(from, narrowed(filled, axis, begin, count), device(), team);
    }
  }
};

KernelSpec mover(std::string name, std::vector<std::string> implements, Layout output,
                 decltype(Kernel::load) load) {
  return {std::move(name), "movement.cpp", std::move(implements), {Layout::kStrided},
          {output},        accepts_any,    std::move(load)};
}

}  // namespace

KernelSpecs movement_kernels() {
  return {mover("to_row_major", {}, Layout::kRowMajor, load<Convert>),
          mover("to_channels_last", {}, Layout::kChannelsLast, load<Convert>),
          mover("concat", {"Concat"}, Layout::kStrided, load<Concat>),
          mover("pad", {"Pad"}, Layout::kStrided, load<Pad>)};
}

}  // namespace ridgeline::cpu
