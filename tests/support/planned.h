// Builds a small graph, and plans and runs it without the ONNX reader or a session.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/builder.h"
#include "plan/planner.h"

namespace ridgeline::testing {

// What a test writes its graph with. Every tensor is seeded by the order in which it is asked for.
class Sketch : public Builder {
 public:
  explicit Sketch(Graph& graph) : Builder(graph) {}

  Value* input(Tensor tensor);
  Value* input(Sizes shape);   // Floats.
  Value* weight(Sizes shape);  // Constant floats.
  Value* number(double value) { return scalar(DType::kFloat32, value); }
  void output(Value* value);

  const std::vector<Tensor>& feed() const { return feed_; }

 private:
  std::vector<Tensor> feed_;
  uint32_t seed_ = 0;
};

// Returns the last output; it may have added others.
using Drawing = std::function<Value*(Sketch&)>;

struct Planned {
  std::shared_ptr<const Plan> plan;
  std::vector<Tensor> feed;

  // Rewrites first, if `options` optimise. The registry defaults to the built-in one.
  static Planned from(const Drawing& draw, const Device& device, const PlanOptions& options = {},
                      const KernelRegistry* registry = nullptr);

  std::vector<Tensor> run(int threads = 1, const Bindings& bindings = {}) const;

  // Each step's kernel without its provider, instruction set or program: "gemm_epilogue".
  std::vector<std::string> kernels() const;
};

}  // namespace ridgeline::testing
