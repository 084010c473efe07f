// The walks that apply local rules, and remove dead and duplicate nodes.
#include <array>
#include <memory_resource>
#include <unordered_map>

#include "base/hash.h"
#include "rewrite/passes.h"

namespace ridgeline::rewriting {
namespace {

// The first of each distinct constant and computation that a walk has met.
class Originals {
 public:
  explicit Originals(const Graph& graph)
      : constants_(graph.value_id_limit(), &memory_), nodes_(graph.node_id_limit(), &memory_) {}

  Value* of(Value& constant) {
    return constants_.try_emplace(constant.constant->key(), &constant).first->second;
  }

  Node* of(Node& node) {
    Hasher hasher;
    node.attributes.hash_into(hasher.add(node.op->name));
    for (const Value* input : node.inputs) hasher.add(input->id);
    Node*& original = nodes_[hasher.value()];
    if (original == nullptr || original->removed || original->op != node.op ||
        original->inputs != node.inputs) {
      original = &node;
    }
    return original;
  }

 private:
  std::pmr::monotonic_buffer_resource memory_;  // Freeing entries one by one costs as much again.
  std::pmr::unordered_map<uint64_t, Value*> constants_;
  std::pmr::unordered_map<uint64_t, Node*> nodes_;
};

// Whether its one result follows from its inputs and attributes. An opaque node's may be random.
bool is_plain(const Node& node) {
  return node.op->evaluate != nullptr && !node.op->is_random && node.subgraphs.empty() &&
         node.outputs.size() == 1;
}

Node* replace(Editor& editor, std::string_view name, Node& node, Value* from, Value* to) {
  return editor.commit(name, node, std::array{Replacement{from, to}});
}

// Returns the node to visit next.
Node* visit(Editor& editor, Node& node, std::span<const Rule> rules, Originals& originals) {
  for (Value* input : node.inputs) {
    if (!input->is_constant()) continue;
    Value* original = originals.of(*input);
    if (original != input) replace(editor, "merge_constants", node, input, original);
    if (editor.at_limit()) return nullptr;
  }
  if (!is_plain(node)) return node.next;
  Builder builder(editor.graph(), node);
  for (const Rule& rule : rules) {
    if (Value* result = rule.apply(builder, node)) {
      return replace(editor, rule.name, node, node.output(), result);
    }
  }
  const Node* original = originals.of(node);
  if (original == &node) return node.next;
  return replace(editor, "merge_duplicates", node, node.output(), original->output());
}

}  // namespace

void remove_unused(Editor& editor) {
  for (Node* node : editor.graph().nodes()) {
    if (editor.at_limit()) return;
    if (!node->removed && is_dead(*node)) editor.commit("remove_unused", *node, {});
  }
}

void sweep(Editor& editor, std::span<const Rule> rules) {
  Originals originals(editor.graph());
  for (Node* node = editor.graph().first_node(); node != nullptr && !editor.at_limit();) {
    node = visit(editor, *node, rules, originals);
  }
}

}  // namespace ridgeline::rewriting
