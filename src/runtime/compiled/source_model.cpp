#include "runtime/compiled/source_model.h"

#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "formats/onnx/link.h"
#include "formats/onnx/unique_names.h"

namespace ridgeline::compiled {
namespace {

using onnx::FileNode;

class Inliner {
 public:
  explicit Inliner(const Consumed& consumed) : consumed_(consumed) {
    const onnx::Model& file = *consumed.file;
    proto_.ir_version = onnx::kFirstIrWithDefaults;
    proto_.graph.inputs = file.signature.inputs;
    proto_.graph.outputs = file.signature.outputs;
    proto_.metadata = file.signature.metadata;
    proto_.description = file.signature.description;
    for (const onnx::FileValue& value : file.values) {
      value_names_.reserve(value.name);
      if (value.initializer) proto_.graph.initializers.push_back({value.name, value.initializer});
    }
    for (const FileNode& node : file.nodes) node_names_.reserve(node.name);
    for (const OpenPayload& payload : consumed.payloads) {
      weights_.push_back(payload.reader->weights(payload.salt));
    }
  }

  onnx::Model run() && {
    for (const FileNode& node : consumed_.file->nodes) {
      const auto context = consumed_.contexts.find(node.name);
      if (context == consumed_.contexts.end()) {
        proto_.graph.nodes.push_back(node);
      } else {
        inline_context(node, context->second);
      }
    }
    onnx::Model model = onnx::link_flat_model(std::move(proto_));
    model.storage = consumed_.file->storage;
    return model;
  }

 private:
  using Scope = std::unordered_map<std::string, std::string>;

  void rename(std::string& name, Scope& scope) {
    if (name.empty()) return;
    const auto [known, is_new] = scope.try_emplace(name);
    if (is_new) known->second = value_names_.make(name);
    name = known->second;
  }

  // All the partitions that read one default share one input.
  const std::string& default_input(onnx::Declaration port, size_t payload, int64_t weight) {
    const auto [known, is_new] = defaults_.try_emplace({payload, port.name});
    if (is_new) {
      port.name = known->second = value_names_.make(port.name);
      proto_.graph.initializers.push_back({port.name, weights_[payload][weight]});
      proto_.graph.inputs.push_back(std::move(port));
    }
    return known->second;
  }

  void inline_context(const FileNode& node, const Context& context) {
    const payload::Partition& partition = *context.partition;
    const OpenPayload& payload = consumed_.payloads[context.payload];
    onnx::FileGraph graph = payload.reader->graph_of(partition, payload.salt);
    if (std::ssize(node.inputs) != partition.port_count ||
        node.outputs.size() != graph.outputs.size()) {
      fail<ModelError>(
          "node '{}' (EPContext) has {} inputs and {} outputs, but was compiled with {} and {}; "
          "compile the model again",
          node.name, node.inputs.size(), node.outputs.size(), partition.port_count,
          graph.outputs.size());
    }
    Scope scope;
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      const onnx::Declaration& input = graph.inputs[i];
      const int64_t weight = partition.weights[i];
      if (i >= node.inputs.size()) {
        graph.initializers.push_back({input.name, weights_[context.payload][weight]});
      } else if (!node.inputs[i].empty()) {
        scope[input.name] = node.inputs[i];
      } else if (weight != payload::kNone) {
        scope[input.name] = default_input(input, context.payload, weight);
      } else {
        fail<ModelError>("node '{}' (EPContext) leaves out its input '{}'; compile the model again",
                         node.name, input.name);
      }
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) scope.emplace(graph.outputs[i].name, node.outputs[i]);
    }
    for (onnx::Initializer& initializer : graph.initializers) {
      rename(initializer.name, scope);
      proto_.graph.initializers.push_back(std::move(initializer));
    }
    for (FileNode& inner : graph.nodes) {
      inner.name = node_names_.make(inner.name);
      for (std::string& name : inner.inputs) rename(name, scope);
      for (std::string& name : inner.outputs) rename(name, scope);
      proto_.graph.nodes.push_back(std::move(inner));
    }
  }

  const Consumed& consumed_;
  onnx::ModelProto proto_;
  onnx::UniqueNames value_names_;
  onnx::UniqueNames node_names_;
  std::vector<std::vector<Constant::Pointer>> weights_;  // For each payload.
  std::map<std::pair<size_t, std::string>, std::string> defaults_;
};

}  // namespace

std::shared_ptr<const onnx::Model> source_model(const Consumed& consumed) {
  return std::make_shared<const onnx::Model>(Inliner(consumed).run());
}

}  // namespace ridgeline::compiled
