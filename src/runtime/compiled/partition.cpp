#include "runtime/compiled/partition.h"

#include <algorithm>
#include <set>
#include <utility>

#include "runtime/claims.h"

namespace ridgeline::compiled {
namespace {

using onnx::FileNode;
using onnx::kAbsent;

constexpr std::string_view kBuiltIn = "cpu";

// The tensor of a Constant node. A part holds it as an initializer, where a payload can share it.
Constant::Pointer constant_of(const FileNode& node) {
  if (node.op() != "Constant" || node.attributes.size() != 1 || node.outputs.size() != 1) return {};
  const auto* tensor = std::get_if<Constant::Pointer>(node.attributes[0].content.get());
  return tensor != nullptr && is_payload_weight(**tensor) ? *tensor : nullptr;
}

class Partitioner {
 public:
  Partitioner(const std::shared_ptr<const onnx::Model>& model,
              const std::vector<std::string>& outputs)
      : model_(*model),
        outputs_(outputs),
        nodes_(onnx::needed_nodes(model_, {outputs})),
        owners_(model_.nodes.size(), std::string(kBuiltIn)),
        homes_(model_.nodes.size(), kAbsent),
        types_(model_.values.size(), Type{.has_rank = false}) {}

  // Imports the model once, with every value as an output, to learn who claims what, and the types
  // at the borders. If that needs a call's inputs, the model stays whole.
  void ask_providers(const std::shared_ptr<const onnx::Model>& model,
                     const AddedProviders& providers, PlanOptions& options) {
    std::vector<std::string> names;
    for (const FileNode* node : nodes_) {
      std::ranges::copy_if(node->outputs, std::back_inserter(names),
                           [](const std::string& name) { return !name.empty(); });
    }
    Claims claims(providers, options);
    Graph graph;
    try {
      graph = onnx::import_graph(model, {names}, &claims);
    } catch (const onnx::NeedsInputs&) {
      return;
    }
    std::ranges::fill(owners_, "");
    for (const auto& [name, value] : graph.outputs()) {
      const int id = model_.value_ids.at(name);
      const int producer = model_.values[id].producer;
      types_[id] = value->type;
      if (const AddedProvider* added = claims.owner(model_.nodes[producer])) {
        owners_[producer] = added->name();
      } else if (!value->constant && !value->elements) {
        owners_[producer] = kBuiltIn;
      }
    }
  }

  std::vector<Part> run() {
    assign_homes();
    // From the last part back, since a part's ports are what earlier ones must give.
    std::vector<Part> parts;
    for (int part = static_cast<int>(providers_.size()) - 1; part >= 0; --part) {
      if (!exports_[part].empty()) parts.push_back({providers_[part], carve(part)});
    }
    std::ranges::reverse(parts);
    return parts;
  }

 private:
  int index_of(const FileNode* node) const { return static_cast<int>(node - model_.nodes.data()); }
  bool is_input(int id) const { return std::cmp_less(id, model_.signature.inputs.size()); }

  int home_of(int id) const {
    const int producer = model_.values[id].producer;
    return producer == kAbsent ? kAbsent : homes_[producer];
  }

  // The provider's first part from `earliest` on, which may be a new one.
  int part_for(std::string_view provider, int earliest) {
    const auto found = std::find(providers_.begin() + earliest, providers_.end(), provider);
    const auto part = static_cast<int>(found - providers_.begin());
    if (found == providers_.end()) {
      providers_.emplace_back(provider);
      exports_.emplace_back();
    }
    return part;
  }

  // A node never joins a part ahead of one that it depends on, so the parts form no cycle.
  void assign_homes() {
    std::vector<int> ready(model_.values.size());  // The first part that may read each value.
    for (const FileNode* node : nodes_) {
      int earliest = 0;
      for (const int id : node->input_ids) {
        if (id != kAbsent) earliest = std::max(earliest, ready[id]);
      }
      if (const std::string& owner = owners_[index_of(node)]; !owner.empty()) {
        homes_[index_of(node)] = earliest = part_for(owner, earliest);
      }
      for (const int id : node->output_ids) {
        if (id != kAbsent) ready[id] = earliest;
      }
    }
    for (const std::string& name : outputs_) {
      const int id = model_.value_ids.at(name);
      if (is_input(id)) continue;
      add_export(home_of(id) != kAbsent ? home_of(id) : part_for(kBuiltIn, ready[id]), id);
    }
  }

  void add_export(int part, int id) {
    if (std::ranges::count(exports_[part], id) == 0) exports_[part].push_back(id);
  }

  onnx::FileGraph carve(int part) {
    std::set<int> nodes;
    std::set<int> sources;  // In the model's order, which has its inputs first.
    for (std::vector<int> pending = exports_[part]; !pending.empty();) {
      const int id = pending.back();
      pending.pop_back();
      if (id == kAbsent) continue;
      const int producer = model_.values[id].producer;
      if (producer == kAbsent || (home_of(id) != kAbsent && home_of(id) != part)) {
        sources.insert(id);
      } else if (nodes.insert(producer).second) {
        const std::vector<int>& inputs = model_.nodes[producer].input_ids;
        pending.insert(pending.end(), inputs.begin(), inputs.end());
      }
    }
    onnx::FileGraph graph;
    for (const int id : sources) {
      const onnx::FileValue& value = model_.values[id];
      if (value.initializer) graph.initializers.push_back({value.name, value.initializer});
      if (is_input(id)) {
        graph.inputs.push_back(model_.signature.inputs[id]);
      } else if (value.producer != kAbsent) {
        graph.inputs.push_back({value.name, types_[id]});
        add_export(home_of(id), id);
      }
    }
    for (const int index : nodes) {
      const FileNode& node = model_.nodes[index];
      if (Constant::Pointer constant = constant_of(node)) {
        graph.initializers.push_back({node.outputs[0], std::move(constant)});
      } else {
        graph.nodes.push_back(node);
      }
    }
    for (const int id : exports_[part])
      graph.outputs.push_back({model_.values[id].name, types_[id]});
    return graph;
  }

  const onnx::Model& model_;
  const std::vector<std::string>& outputs_;
  std::vector<const FileNode*> nodes_;
  std::vector<std::string> owners_;  // For each node; empty if its results are known before a run.
  std::vector<int> homes_;           // For each node that has an owner, its part.
  std::vector<Type> types_;          // For each value.
  std::vector<std::string> providers_;     // For each part.
  std::vector<std::vector<int>> exports_;  // For each part, the values that it gives.
};

}  // namespace

bool is_payload_weight(const Constant& constant) {
  return constant.size() > Constant::kSmall && constant.dtype() != DType::kString;
}

std::vector<Part> partition(const std::shared_ptr<const onnx::Model>& model,
                            const std::vector<std::string>& outputs,
                            const AddedProviders& providers, PlanOptions options) {
  Partitioner partitioner(model, outputs);
  if (!providers.empty()) partitioner.ask_providers(model, providers, options);
  return partitioner.run();
}

}  // namespace ridgeline::compiled
