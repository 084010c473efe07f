// Kernels that write sizes out as data.
#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

class Dims : public Executor {
 public:
  explicit Dims(const LoadContext& context)
      : values_(context.chain.nodes[0]->attributes.dims("values")) {}

  void run(const Call& call) const override {
    auto* out = call.outputs[0].as<int64_t>();
    for (const Dim& value : values_) *out++ = value.evaluate(call.bindings);
  }

 private:
  const Shape& values_;
};

class Iota : public Executor {
 public:
  explicit Iota(const LoadContext& context)
      : range_(context.chain.nodes[0]->attributes.dims("range")) {}

  void run(const Call& call) const override {
    // Unsigned, as i·step alone may overflow on the way to a value that does not.
    const auto start = static_cast<uint64_t>(range_[0].evaluate(call.bindings));
    const auto step = static_cast<uint64_t>(range_[1].evaluate(call.bindings));
    auto* out = call.outputs[0].as<uint64_t>();
    for_ranges(call.team, call.outputs[0].size(), 1, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) out[i] = start + static_cast<uint64_t>(i) * step;
    });
  }

 private:
  const Shape& range_;
};

KernelSpec source(std::string name, std::string op, decltype(Kernel::load) load) {
  return {std::move(name),     "sources.cpp", {std::move(op)}, {Layout::kRowMajor},
          {Layout::kRowMajor}, accepts_any,   std::move(load)};
}

}  // namespace

KernelSpecs source_kernels() {
  return {source("dims", "Dims", load<Dims>), source("iota", "Iota", load<Iota>)};
}

}  // namespace ridgeline::cpu
