// A partition's plan as it is saved: the rewritten graph, and each step's kernel and output orders.
// It holds no stride, offset or size of a buffer. Those follow from the shape rules, which run
// again as it is read, so a forged plan cannot make a kernel leave its tensors.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/model.h"
#include "graph/graph.h"

namespace ridgeline::compiled {

struct SavedStep {
  const Node* first = nullptr;  // Of its chain.
  int64_t kernel = 0;           // Among the directory's.
  int64_t loaded = 0;           // For an added provider: its place in the context.
  std::vector<Sizes> orders;
  std::string fallback_reason;
};

// `graph` was made from `source`, whose inputs are the ports. Small constants are written out.
std::string write_plan(const Graph& graph, const std::vector<SavedStep>& steps,
                       const onnx::FileGraph& source);

// Where a saved plan is to run.
struct Surroundings {
  const Graph& graph;
  const std::vector<Value*>& arguments;  // For each port; null where the node leaves it out.
  uint64_t salt;
  std::function<Constant::Pointer(DType dtype, Sizes shape, uint64_t key)> large_constant;
};

struct SavedPlan {
  Graph graph;                    // In the symbols of its surroundings.
  std::vector<Value*> arguments;  // What feeds each input of `graph`.
  std::vector<SavedStep> steps;
};

// Throws Error if the bytes are malformed, or the arguments are not what it was planned for.
SavedPlan read_plan(std::string_view bytes, const Surroundings& surroundings);

}  // namespace ridgeline::compiled
