// Casts between float32 and the types of 8 bits and fewer, which quantised activations pass
// through. Each is a lookup in a table that the plain conversion fills at load, so it has the same
// results.
#include <bit>
#include <vector>

#include "base/narrow.h"
#include "providers/cpu/coded_kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// No narrow type has over three bits of fraction. The next decides a rounding, and all that counts
// of the rest is whether any is set, which a fifth records.
constexpr int kUnseenBits = 18;

class Narrowing : public Executor {
 public:
  explicit Narrowing(const Node& node) : codes_(size_t{1} << (32 - kUnseenBits)) {
    const NarrowRounding rounding{
        node.attributes.integer("saturate") != 0,
        static_cast<NarrowRounding::Direction>(node.attributes.integer("direction"))};
    for (uint32_t top = 0; top < codes_.size(); ++top) {
      codes_[top] =
          encode_narrow(node.output()->dtype(), std::bit_cast<float>(top << kUnseenBits), rounding);
    }
  }

  void run(const Call& call) const override {
    const auto* from = call.inputs[0].as<float>();
    auto* to = call.outputs[0].as<uint8_t>();
    const uint8_t* codes = codes_.data();
    for_ranges(call.team, call.outputs[0].size(), 1, [=](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const auto bits = std::bit_cast<uint32_t>(from[i]);
        to[i] = codes[bits >> kUnseenBits | (bits << (32 - kUnseenBits) != 0 ? 1 : 0)];
      }
    });
  }

 private:
  std::vector<uint8_t> codes_;
};

class Widening : public Executor {
 public:
  explicit Widening(const Node& node) : values_(256) {
    for (size_t code = 0; code < values_.size(); ++code) {
      values_[code] =
          static_cast<float>(decode_narrow(node.inputs[0]->dtype(), static_cast<uint8_t>(code)));
    }
  }

  void run(const Call& call) const override {
    const auto* from = call.inputs[0].as<uint8_t>();
    auto* to = call.outputs[0].as<float>();
    const float* values = values_.data();
    for_ranges(call.team, call.outputs[0].size(), 1, [=](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) to[i] = values[from[i]];
    });
  }

 private:
  std::vector<float> values_;
};

}  // namespace

KernelSpecs narrow_cast_kernels() {
  return {{.name = "narrow_cast",
           .source = "narrow_cast.cpp",
           .implements = {"NarrowCast"},
           .inputs = {Layout::kRowMajor},
           .outputs = {Layout::kRowMajor},
           .accepts =
               [](const Chain& chain) {
                 return chain.inputs[0]->dtype() == DType::kFloat32 || accepts_float32(chain);
               },
           .load = [](const LoadContext& context) -> std::unique_ptr<Executor> {
             const Node& node = *context.chain.nodes[0];
             if (accepts_float32(context.chain)) return std::make_unique<Widening>(node);
             return std::make_unique<Narrowing>(node);
           }}};
}

}  // namespace ridgeline::cpu
