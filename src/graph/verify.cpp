#include "graph/verify.h"

#include <algorithm>

#include "base/fail.h"
#include "graph/builder.h"

namespace ridgeline {
namespace {

[[noreturn]] void broken(const Node& node, std::string_view rule) {
  fail<Error>("the graph is malformed at {}: {}; this is a bug in Ridgeline", node.describe(),
              rule);
}

void verify_types(const Node& node) {
  if (node.op->infer == nullptr) return;
  Assumptions scratch;
  if (!std::ranges::equal(infer_types(node, scratch), node.outputs, {}, {}, &Value::type)) {
    broken(node, "its outputs do not have the types that its shape rule gives");
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.value_id_limit());
  std::vector<size_t> uses(graph.value_id_limit());
  const auto available = [&](const Value* value) {
    return defined[value->id] || value->is_constant();
  };
  for (const Value* input : graph.inputs()) defined[input->id] = true;

  const std::vector<Node*> nodes = graph.nodes();
  for (const Node* node : nodes) {
    if (!std::ranges::all_of(node->inputs, available)) broken(*node, "an input is not yet defined");
    for (const Value* input : node->inputs) ++uses[input->id];
    for (const Value* output : node->outputs) {
      if (output->producer != node) broken(*node, "an output names another producer");
      defined[output->id] = true;
    }
    verify_types(*node);
  }
  for (const Node* node : nodes) {
    for (const auto* values : {&node->inputs, &node->outputs}) {
      for (const Value* value : *values) {
        if (value->users.size() != uses[value->id]) broken(*node, "a list of users is out of date");
      }
    }
    for (const auto& subgraph : node->subgraphs) verify(*subgraph);
  }
  for (const Graph::Output& output : graph.outputs()) {
    if (!available(output.value) || !output.value->is_output) {
      fail<Error>("nothing defines the output '{}'; this is a bug in Ridgeline", output.name);
    }
  }
}

}  // namespace ridgeline
