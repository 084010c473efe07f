#include "support/planned.h"

#include "graph/verify.h"
#include "providers/builtin.h"
#include "rewrite/rewrite.h"
#include "runtime/executable.h"
#include "support/tensors.h"

namespace ridgeline::testing {

Value* Sketch::input(Tensor tensor) {
  Value* value = graph().add_input("x" + std::to_string(feed_.size()),
                                   {tensor.dtype(), to_shape(tensor.shape())});
  feed_.push_back(std::move(tensor));
  return value;
}

Value* Sketch::input(Sizes shape) { return input(random_floats(std::move(shape), ++seed_)); }
Value* Sketch::weight(Sizes shape) { return constant(random_floats(std::move(shape), ++seed_)); }

void Sketch::output(Value* value) {
  graph().add_output("y" + std::to_string(graph().outputs().size()), value);
}

Planned Planned::from(const Drawing& draw, const Device& device, const PlanOptions& options,
                      const KernelRegistry* registry) {
  Graph graph;
  Sketch sketch(graph);
  sketch.output(draw(sketch));
  if (options.optimize) rewrite(graph);
  verify(graph);
  return {make_plan(std::move(graph), device, registry != nullptr ? *registry : builtin_kernels(),
                    options),
          sketch.feed()};
}

std::vector<Tensor> Planned::run(int threads, const Bindings& bindings) const {
  WeightStore weights;
  return Executable(plan, threads, weights, std::make_shared<MemoryPool>()).run(feed, bindings);
}

std::vector<std::string> Planned::kernels() const {
  std::vector<std::string> names;
  for (const Step& step : plan->steps) {
    const std::string& id = step.kernel->descriptor.id;
    const size_t start = id.find('.') + 1;
    names.push_back(id.substr(start, id.find('.', start) - start));
  }
  return names;
}

}  // namespace ridgeline::testing
