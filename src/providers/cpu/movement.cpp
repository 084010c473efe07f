// Kernels that only move elements: layout conversions, Concat and Pad.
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
    copy_padded(call.inputs[0], call.outputs[0],
                evaluate(attributes().dims("before"), call.bindings), call.inputs[1].data, device(),
                call.team);
  }
};

KernelSpec mover(std::string name, std::vector<std::string> implements, Layout output,
                 decltype(Kernel::load) load, decltype(Kernel::accepts) accepts = accepts_any) {
  return {std::move(name), "movement.cpp",     std::move(implements), {Layout::kStrided},
          {output},        std::move(accepts), std::move(load)};
}

}  // namespace

KernelSpecs movement_kernels() {
  return {mover("to_row_major", {}, Layout::kRowMajor, load<Convert>),
          mover("to_channels_last", {}, Layout::kChannelsLast, load<Convert>),
          mover("concat", {"Concat"}, Layout::kStrided, load<Concat>),
          mover("pad", {"Pad"}, Layout::kStrided, load<Pad>, [](const Chain& chain) {
            return chain.nodes[0]->attributes.text("mode") == "constant";
          })};
}

}  // namespace ridgeline::cpu
