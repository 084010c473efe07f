#include "formats/onnx/flatten.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/unique_names.h"

namespace ridgeline::onnx {
namespace {

int64_t version_in(const Opsets& opsets, const std::string& domain, int64_t fallback) {
  const auto found = opsets.find(domain);
  return found == opsets.end() ? fallback : found->second;
}

// The attributes of a function's node, with references replaced by what the call passes.
using Arguments = std::unordered_map<std::string_view, const FileAttribute*>;
std::vector<FileAttribute> bind_attributes(const FileNode& node, const Arguments& arguments) {
  std::vector<FileAttribute> bound;
  for (const FileAttribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound.push_back(attribute);
    } else if (const auto given = arguments.find(attribute.reference); given != arguments.end()) {
      bound.push_back({attribute.name, "", given->second->content});
    }
  }
  return bound;
}

class Flattener {
 public:
  explicit Flattener(ModelProto& model) : model_(model) {
    for (const FileFunction& function : model.functions) {
      functions_[{function.domain, function.name, function.overload}] = &function;
    }
  }

  std::vector<FileNode> run() &&;

 private:
  using Scope = std::unordered_map<std::string_view, std::string>;

  const FileFunction* callee(const FileNode& node) const;
  int64_t count_nodes(const std::vector<FileNode>& nodes, int depth);
  void reserve_value_names();
  void emit(FileNode node, int depth);
  void inline_call(const FileNode& call, const FileFunction& function, int depth);
  std::vector<std::string> rename(const std::vector<std::string>& names, const FileNode& call,
                                  Scope& scope);
  void spend(size_t bytes);

  ModelProto& model_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FileFunction*>
      functions_;
  std::unordered_map<const FileFunction*, int64_t> sizes_;  // Negative while being counted.
  UniqueNames node_names_;
  UniqueNames value_names_;
  size_t spent_ = 0;
  std::vector<FileNode> flat_;
};

void check_depth(int depth) {
  if (depth > kMaxModelNesting) {
    fail<ModelError>("its functions nest deeper than the limit of {}; export it with them inlined",
                     kMaxModelNesting);
  }
}

const FileFunction* Flattener::callee(const FileNode& node) const {
  const auto found = functions_.find({node.domain, node.type, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

// Each function is counted once, so a model that would explode is refused before any work on it.
int64_t Flattener::count_nodes(const std::vector<FileNode>& nodes, int depth) {
  check_depth(depth);
  int64_t count = std::ssize(nodes);
  for (const FileNode& node : nodes) {
    const FileFunction* function = callee(node);
    if (function == nullptr) continue;
    if (sizes_.emplace(function, -1).second) {
      const int64_t size = count_nodes(function->nodes, depth + 1);
      sizes_[function] = size;
    }
    if (sizes_[function] < 0) {
      fail<ModelError>("the function '{}' is recursive, which ONNX forbids; export the model again",
                       function->name);
    }
    count += sizes_[function];
    if (count > kMaxModelNodes) {
      fail<ModelError>("its functions expand to more than the limit of {} nodes; split the model",
                       kMaxModelNodes);
    }
  }
  return count;
}

void Flattener::spend(size_t bytes) {
  spent_ += bytes + sizeof(std::string);
  if (std::cmp_greater(spent_, kMaxInlinedBytes)) {
    fail<ModelError>("its functions expand to more than the limit of {} bytes; split the model",
                     kMaxInlinedBytes);
  }
}

void Flattener::reserve_value_names() {
  for (const Declaration& input : model_.graph.inputs) value_names_.reserve(input.name);
  for (const Initializer& weight : model_.graph.initializers) value_names_.reserve(weight.name);
  for (const FileNode& node : model_.graph.nodes) {
    for (const std::string& name : node.outputs) value_names_.reserve(name);
  }
}

std::vector<std::string> Flattener::rename(const std::vector<std::string>& names,
                                           const FileNode& call, Scope& scope) {
  std::vector<std::string> renamed;
  renamed.reserve(names.size());
  for (const std::string& name : names) {
    const auto [known, added] = scope.try_emplace(name);
    if (added && !name.empty()) known->second = value_names_.make(call.name + "/" + name);
    spend(name.size() + renamed.emplace_back(known->second).size());
  }
  return renamed;
}

void Flattener::inline_call(const FileNode& call, const FileFunction& function, int depth) {
  check_depth(depth);
  if (call.inputs.size() > function.inputs.size() ||
      call.outputs.size() > function.outputs.size()) {
    fail<ModelError>("node '{}' has more inputs or outputs than the function '{}' that it calls",
                     call.name, function.name);
  }
  Scope scope;
  for (size_t i = 0; i < function.inputs.size(); ++i) {
    scope[function.inputs[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    spend(function.inputs[i].size());
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    if (call.outputs[i].empty()) continue;
    const auto [known, added] = scope.emplace(function.outputs[i], call.outputs[i]);
    spend(known->first.size() + known->second.size() + call.name.size());
    if (added) continue;
    // The function returns one of its inputs, or one value twice.
    flat_.push_back({.name = node_names_.make(call.name + "/Identity"),
                     .type = "Identity",
                     .opset = kNewestOpset,
                     .inputs = {known->second},
                     .outputs = {call.outputs[i]}});
  }
  Arguments arguments;
  for (const auto* attributes : {&function.defaults, &call.attributes}) {
    for (const FileAttribute& attribute : *attributes) {
      arguments[attribute.name] = &attribute;
      spend(attribute.name.size());
    }
  }
  for (size_t i = 0; i < function.nodes.size(); ++i) {
    const FileNode& node = function.nodes[i];
    const std::string name = node.name.empty() ? fmt::format("{}_{}", node.type, i) : node.name;
    spend(call.name.size() + name.size() + node.type.size() + node.domain.size() +
          node.overload.size());
    for (const FileAttribute& attribute : node.attributes) {
      spend(attribute.name.size() + attribute.reference.size());
    }
    emit({.name = node_names_.make(call.name + "/" + name),
          .type = node.type,
          .domain = node.domain,
          .overload = node.overload,
          .opset =
              version_in(function.opsets, node.domain, version_in(model_.opsets, node.domain, 0)),
          .inputs = rename(node.inputs, call, scope),
          .outputs = rename(node.outputs, call, scope),
          .attributes = bind_attributes(node, arguments)},
         depth);
  }
}

void Flattener::emit(FileNode node, int depth) {
  if (const FileFunction* function = callee(node)) {
    inline_call(node, *function, depth + 1);
  } else {
    flat_.push_back(std::move(node));
  }
}

std::vector<FileNode> Flattener::run() && {
  std::vector<FileNode>& nodes = model_.graph.nodes;
  flat_.reserve(count_nodes(nodes, 0));
  if (!functions_.empty()) reserve_value_names();
  // The file's own names are all reserved before any is made up.
  std::vector<size_t> nameless;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].name.empty() || !node_names_.reserve(nodes[i].name)) nameless.push_back(i);
  }
  for (const size_t i : nameless) {
    FileNode& node = nodes[i];
    node.name =
        node_names_.make(fmt::format("{}_{}", node.name.empty() ? node.type : node.name, i));
  }
  for (FileNode& node : nodes) {
    node.opset = version_in(model_.opsets, node.domain, 0);
    emit(std::move(node), 0);
  }
  nodes.clear();
  return std::move(flat_);
}

}  // namespace

std::vector<FileNode> flatten_nodes(ModelProto& model) { return Flattener(model).run(); }

}  // namespace ridgeline::onnx
