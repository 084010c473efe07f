#include "providers/reference/provider.h"

#include "base/dtype.h"
#include "base/rounding.h"
#include "graph/rounding.h"
#include "ops/products.h"
#include "ops/registry.h"
#include "providers/implementation_id.h"

namespace ridgeline::reference {
namespace {

std::vector<Tensor> tensors_of(std::span<const View> views) {
  std::vector<Tensor> tensors;
  tensors.reserve(views.size());
  for (const View& view : views)
    tensors.push_back(Tensor::borrow(view.dtype, view.shape, view.data));
  return tensors;
}

class Evaluate : public Executor {
 public:
  explicit Evaluate(const LoadContext& context) : node_(*context.chain.nodes[0]) {}

  void run(const Call& call) const override {
    std::vector<Tensor> inputs = tensors_of(call.inputs);
    for (size_t i = 0; i < ops::product_operands(node_); ++i) {
      inputs[i] = rounded(inputs[i], rounding_of(node_));
    }
    node_.op->evaluate(
        {*node_.op, node_.attributes.bound(call.bindings), inputs, tensors_of(call.outputs)});
  }

 private:
  const Node& node_;
};

class Copy : public Executor {
 public:
  void run(const Call& call) const override { copy_view(call.inputs[0], call.outputs[0]); }
};

KernelDescriptor describe(std::string_view name, Layout input, Layout output) {
  return {.id = "reference." + std::string(name),
          .implementation_id = implementation_id("reference/provider.cpp", ""),
          .target = {"reference"},
          .input_layouts = {input},
          .output_layouts = {output},
          .determinism = Determinism::kInvariant,
          .lowering = "reference",
          .source = "reference/provider.cpp"};
}

}  // namespace

void add_kernels(KernelRegistry& registry) {
  for (const Op* op : ops::all_ops()) {
    if (op->evaluate == nullptr) continue;
    Kernel kernel{describe(op->name, Layout::kRowMajor, Layout::kRowMajor),
                  [](const Chain&) { return true; },
                  [](const LoadContext& context) { return std::make_unique<Evaluate>(context); }};
    if (op->spans_batch) kernel.descriptor.determinism = Determinism::kRepeatable;
    if (op->is_random) kernel.descriptor.determinism = Determinism::kNone;
    kernel.descriptor.implements = {std::string(op->name)};
    registry.add(std::move(kernel));
  }
  Kernel copy{describe("to_row_major", Layout::kStrided, Layout::kRowMajor),
              [](const Chain& chain) { return is_storable(chain.inputs[0]->dtype()); },
              [](const LoadContext&) { return std::make_unique<Copy>(); }};
  copy.descriptor.conversion = {Layout::kStrided, Layout::kRowMajor};
  registry.add(std::move(copy));
}

}  // namespace ridgeline::reference
