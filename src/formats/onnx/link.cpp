#include "formats/onnx/link.h"

#include <algorithm>
#include <unordered_set>

#include "base/fail.h"
#include "formats/onnx/flatten.h"

namespace ridgeline::onnx {
namespace {

[[noreturn]] void fail_redefined(const std::string& name) {
  fail<ModelError>("the value '{}' is defined twice; give each value a name of its own", name);
}

int define(Model& model, FileValue value) {
  const int id = static_cast<int>(model.values.size());
  if (!model.value_ids.emplace(value.name, id).second) fail_redefined(value.name);
  model.values.push_back(std::move(value));
  return id;
}

int find_value(const Model& model, const std::string& name) {
  const auto found = model.value_ids.find(name);
  return found == model.value_ids.end() ? kAbsent : found->second;
}

void define_sources(Model& model, ModelProto& proto) {
  std::unordered_set<std::string_view> initialized;
  for (const Initializer& weight : proto.graph.initializers) {
    if (!initialized.insert(weight.name).second) fail_redefined(weight.name);
  }
  for (Declaration& input : proto.graph.inputs) {
    input.has_default = initialized.contains(input.name);
    if (input.has_default && proto.ir_version < kFirstIrWithDefaults) continue;
    define(model, {input.name});
    model.signature.inputs.push_back(std::move(input));
  }
  for (const Initializer& weight : proto.graph.initializers) {
    int id = find_value(model, weight.name);
    if (id == kAbsent) id = define(model, {weight.name});
    model.values[id].initializer = weight.constant;
  }
}

void resolve_names(Model& model) {
  for (int index = 0; index < std::ssize(model.nodes); ++index) {
    FileNode& node = model.nodes[index];
    node.input_ids.clear();
    node.output_ids.clear();
    for (const std::string& name : node.outputs) {
      node.output_ids.push_back(name.empty() ? kAbsent : define(model, {name, index}));
    }
  }
  for (FileNode& node : model.nodes) {
    for (const std::string& name : node.inputs) {
      const int id = node.input_ids.emplace_back(name.empty() ? kAbsent : find_value(model, name));
      if (id == kAbsent && !name.empty()) {
        fail<ModelError>(
            "node '{}' reads '{}', which no input, initializer or node defines; export the model "
            "again",
            node.name, name);
      }
    }
  }
  for (const Declaration& output : model.signature.outputs) {
    if (find_value(model, output.name) == kAbsent) {
      fail<ModelError>(
          "no input, initializer or node defines the output '{}'; export the model again",
          output.name);
    }
  }
}

// A node on the path of a depth-first search, and how many of its inputs are done.
struct Visit {
  int node;
  size_t inputs_done = 0;
};

[[noreturn]] void fail_cycle(const Model& model, const std::vector<Visit>& path, int first) {
  constexpr int kShown = 8;
  std::string text = fmt::format("'{}'", model.nodes[first].name);
  int length = 1;
  for (auto visit = path.rbegin(); visit->node != first; ++visit, ++length) {
    if (length < kShown) text += fmt::format(" -> '{}'", model.nodes[visit->node].name);
    if (length == kShown) text += " -> ...";
  }
  fail<ModelError>("its nodes form a cycle: {} -> '{}'; a node may not depend on its own output",
                   text, model.nodes[first].name);
}

std::vector<int> running_order(const Model& model) {
  enum class State : uint8_t { kNew, kOnPath, kPlaced };
  std::vector<State> states(model.nodes.size(), State::kNew);
  std::vector<int> order;
  std::vector<Visit> path;
  const auto enter = [&](int node) {
    if (states[node] == State::kOnPath) fail_cycle(model, path, node);
    if (states[node] == State::kPlaced) return;
    states[node] = State::kOnPath;
    path.push_back({node});
  };
  for (int root = 0; root < std::ssize(model.nodes); ++root) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      const std::vector<int>& inputs = model.nodes[visit.node].input_ids;
      if (visit.inputs_done == inputs.size()) {
        states[visit.node] = State::kPlaced;
        order.push_back(visit.node);
        path.pop_back();
      } else if (const int id = inputs[visit.inputs_done++];
                 id != kAbsent && model.values[id].producer != kAbsent) {
        enter(model.values[id].producer);
      }
    }
  }
  return order;
}

void sort_nodes(Model& model) {
  std::vector<FileNode> sorted;
  sorted.reserve(model.nodes.size());
  for (const int index : running_order(model)) {
    for (const int id : model.nodes[index].output_ids) {
      if (id != kAbsent) model.values[id].producer = static_cast<int>(sorted.size());
    }
    sorted.push_back(std::move(model.nodes[index]));
  }
  model.nodes = std::move(sorted);
}

void check_opset(const FileNode& node) {
  if (!node.domain.empty()) return;
  if (node.opset < 1) {
    fail<ModelError>("it imports no ONNX opset, which node '{}' needs; export the model again",
                     node.name);
  }
  if (node.opset > kNewestOpset) {
    fail<UnsupportedError>(
        "it uses opset {}, and the newest supported is {}; export it for that one", node.opset,
        kNewestOpset);
  }
}

}  // namespace

Model link_model(ModelProto proto) {
  proto.graph.nodes = flatten_nodes(proto);
  return link_flat_model(std::move(proto));
}

Model link_flat_model(ModelProto proto) {
  Model model;
  model.nodes = std::move(proto.graph.nodes);
  std::ranges::for_each(model.nodes, check_opset);
  model.signature.outputs = std::move(proto.graph.outputs);
  model.signature.metadata = std::move(proto.metadata);
  model.signature.description = std::move(proto.description);
  const size_t values =
      model.nodes.size() + proto.graph.inputs.size() + proto.graph.initializers.size();
  model.values.reserve(values);
  model.value_ids.reserve(values);
  define_sources(model, proto);
  resolve_names(model);
  sort_nodes(model);
  return model;
}

}  // namespace ridgeline::onnx
