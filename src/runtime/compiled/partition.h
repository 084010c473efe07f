// Divides a model between its providers, for compiling. Each part becomes one EPContext node.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "plan/planner.h"
#include "runtime/added_provider.h"

namespace ridgeline::compiled {

struct Part {
  std::string provider;

  // It stands alone: it has the initializers that it reads, and its inputs are its ports. What is
  // known before a run, such as shape arithmetic, is repeated in each part that needs it.
  onnx::FileGraph graph;
};

// In an order that can be run: a part reads only the model's inputs and earlier parts' outputs.
// Nodes that `outputs` do not depend on are left out, and so is an output that is an input.
std::vector<Part> partition(const std::shared_ptr<const onnx::Model>& model,
                            const std::vector<std::string>& outputs,
                            const AddedProviders& providers, PlanOptions options);

// Whether a payload holds the constant among its weights. Others stay in the saved graph.
bool is_payload_weight(const Constant& constant);

}  // namespace ridgeline::compiled
