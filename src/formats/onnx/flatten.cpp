#include "formats/onnx/flatten.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/dynamic.h"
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

const FileGraph* graph_in(const FileAttribute& attribute) {
  const auto* graph = std::get_if<std::shared_ptr<const FileGraph>>(attribute.content.get());
  return graph != nullptr ? graph->get() : nullptr;
}

// Adds the names that the graph reads but does not define.
void add_outer_names(const FileGraph& graph, std::set<std::string>& names) {
  std::set<std::string_view> defined{""};
  for (const Declaration& input : graph.inputs) defined.insert(input.name);
  for (const Initializer& weight : graph.initializers) defined.insert(weight.name);
  for (const FileNode& node : graph.nodes) defined.insert(node.outputs.begin(), node.outputs.end());
  const auto add = [&](const std::string& name) {
    if (!defined.contains(name)) names.insert(name);
  };
  for (const FileNode& node : graph.nodes) std::ranges::for_each(node.inputs, add);
  std::ranges::for_each(graph.outputs, add, &Declaration::name);
}

// Where a node stands: in the model's graph, or in a function with what its call passes.
struct Site {
  const Opsets& opsets;
  const Arguments* arguments;
  int depth;
};

// What some nodes grow to once their calls are inlined.
struct InlinedSize {
  int64_t nodes = 0;
  double bytes = 0;     // Of names, short of what passing long ones down adds.
  double prefixed = 0;  // The names that will start with that of the call around them.
};

[[noreturn]] void fail_past_inlined_bytes() {
  fail<ModelError>("its functions expand to more than the limit of {} bytes; split the model",
                   kMaxInlinedBytes);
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
  InlinedSize measure(const std::vector<FileNode>& nodes, int depth);
  void reserve_value_names(const FileGraph& graph);
  int64_t opset_of(const FileNode& node, const Site& site) const;
  void flatten_subgraph(FileGraph& graph, const std::string& prefix, const Site& site);
  void close_subgraphs(FileNode& node, const Site& site);
  void emit(FileNode node, int depth);
  void inline_call(const FileNode& call, const FileFunction& function, int depth);
  std::vector<std::string> rename(const std::vector<std::string>& names, const FileNode& call,
                                  Scope& scope);
  void spend(size_t bytes);

  ModelProto& model_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FileFunction*>
      functions_;
  std::unordered_map<const FileFunction*, std::optional<InlinedSize>> sizes_;  // Empty meanwhile.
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

// Each function is measured once, so a model that would explode is refused before any work on it.
InlinedSize Flattener::measure(const std::vector<FileNode>& nodes, int depth) {
  check_depth(depth);
  InlinedSize total{std::ssize(nodes)};
  for (const FileNode& node : nodes) {
    const auto name = static_cast<double>((node.name.empty() ? node.type : node.name).size() + 1);
    if (depth > 0) {
      const size_t names = 1 + node.inputs.size() + node.outputs.size();
      total.bytes += name + static_cast<double>(names * sizeof(std::string));
      total.prefixed += static_cast<double>(1 + node.outputs.size());
    }
    for (const FileAttribute& attribute : node.attributes) {
      if (const FileGraph* graph = graph_in(attribute)) {
        const InlinedSize inner = measure(graph->nodes, depth + 1);
        total.nodes += inner.nodes;
        total.bytes += inner.bytes;
      }
    }
    const FileFunction* function = callee(node);
    if (function == nullptr) continue;
    if (sizes_.try_emplace(function).second) {
      const InlinedSize size = measure(function->nodes, depth + 1);
      sizes_[function] = size;
    }
    const std::optional<InlinedSize>& called = sizes_[function];
    if (!called) {
      fail<ModelError>("the function '{}' is recursive, which ONNX forbids; export the model again",
                       function->name);
    }
    total.nodes += called->nodes;
    total.bytes += called->bytes + called->prefixed * name;
    total.prefixed += called->prefixed;
  }
  if (total.nodes > kMaxModelNodes) {
    fail<ModelError>("its functions expand to more than the limit of {} nodes; split the model",
                     kMaxModelNodes);
  }
  return total;
}

void Flattener::spend(size_t bytes) {
  spent_ += bytes + sizeof(std::string);
  if (std::cmp_greater(spent_, kMaxInlinedBytes)) fail_past_inlined_bytes();
}

void Flattener::reserve_value_names(const FileGraph& graph) {
  for (const Declaration& input : graph.inputs) value_names_.reserve(input.name);
  for (const Initializer& weight : graph.initializers) value_names_.reserve(weight.name);
  for (const FileNode& node : graph.nodes) {
    for (const std::string& name : node.outputs) value_names_.reserve(name);
  }
}

int64_t Flattener::opset_of(const FileNode& node, const Site& site) const {
  return version_in(site.opsets, node.domain, version_in(model_.opsets, node.domain, 0));
}

void Flattener::flatten_subgraph(FileGraph& graph, const std::string& prefix, const Site& site) {
  check_depth(site.depth);
  if (!functions_.empty()) reserve_value_names(graph);
  std::vector<FileNode> outer = std::exchange(flat_, {});
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    FileNode& node = graph.nodes[i];
    node.name = node_names_.make(node.name.empty() ? fmt::format("{}/{}_{}", prefix, node.type, i)
                                                   : node.name);
    spend(sizeof(FileNode) + node.name.size());
    for (const auto* names : {&node.inputs, &node.outputs}) {
      for (const std::string& name : *names) spend(name.size());
    }
    node.opset = opset_of(node, site);
    if (site.arguments != nullptr) node.attributes = bind_attributes(node, *site.arguments);
    close_subgraphs(node, site);
    emit(std::move(node), site.depth);
  }
  graph.nodes = std::exchange(flat_, std::move(outer));
}

void Flattener::close_subgraphs(FileNode& node, const Site& site) {
  if (!has_subgraphs(node)) return;
  std::vector<FileAttribute> attributes;
  std::vector<std::pair<std::shared_ptr<FileGraph>, std::set<std::string>>> graphs;
  std::set<std::string> captured;
  for (FileAttribute& given : node.attributes) {
    if (given.name == kCaptures || given.name.ends_with(kOpsetsSuffix)) continue;
    if (graph_in(given) == nullptr) {
      attributes.push_back(std::move(given));
      continue;
    }
    auto& [graph, names] = graphs.emplace_back();
    graph = std::make_shared<FileGraph>(*graph_in(given));
    flatten_subgraph(*graph, node.name + "/" + given.name,
                     {site.opsets, site.arguments, site.depth + 1});
    add_outer_names(*graph, names);
    captured.insert(names.begin(), names.end());
    Sizes opsets;
    for (const FileNode& inner : graph->nodes) opsets.push_back(inner.opset);
    attributes.push_back(attribute(given.name, std::shared_ptr<const FileGraph>(graph)));
    attributes.push_back(attribute(given.name + std::string(kOpsetsSuffix), std::move(opsets)));
  }
  for (const std::string& name : captured) {
    node.inputs.push_back(name);
    for (const auto& [graph, names] : graphs) {
      spend(sizeof(Declaration) + 2 * name.size());
      // What only the other branch captures may be the name of a value in this one.
      graph->inputs.push_back(
          {names.contains(name) ? name : node.name + "/unused/" + name, {.has_rank = false}});
    }
  }
  attributes.push_back(attribute(std::string(kCaptures), std::ssize(captured)));
  node.attributes = std::move(attributes);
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
    const Site site{function.opsets, &arguments, depth};
    FileNode inlined{.name = node_names_.make(call.name + "/" + name),
                     .type = node.type,
                     .domain = node.domain,
                     .overload = node.overload,
                     .opset = opset_of(node, site),
                     .inputs = node.inputs,
                     .attributes = bind_attributes(node, arguments)};
    close_subgraphs(inlined, site);
    inlined.inputs = rename(inlined.inputs, call, scope);
    inlined.outputs = rename(node.outputs, call, scope);
    emit(std::move(inlined), depth);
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
  const InlinedSize size = measure(nodes, 0);
  if (size.bytes > kMaxInlinedBytes) fail_past_inlined_bytes();
  flat_.reserve(size.nodes);
  if (!functions_.empty()) reserve_value_names(model_.graph);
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
    close_subgraphs(node, {model_.opsets, nullptr, 0});
    emit(std::move(node), 0);
  }
  nodes.clear();
  return std::move(flat_);
}

}  // namespace

std::vector<FileNode> flatten_nodes(ModelProto& model) { return Flattener(model).run(); }

}  // namespace ridgeline::onnx
