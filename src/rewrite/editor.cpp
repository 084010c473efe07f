#include "rewrite/editor.h"

#include <algorithm>
#include <ranges>
#include <string>
#include <unordered_set>

#include "base/fail.h"

namespace ridgeline::rewriting {
namespace {

// The nodes that can stand for removed ones, best first: those that compute, before views.
std::vector<Node*> heirs_among(const std::vector<Node*>& added, const Value& result) {
  std::vector<Node*> heirs;
  for (Node* node : added | std::views::reverse) {
    if (!node->removed && node->output()->constant == nullptr) heirs.push_back(node);
  }
  std::ranges::stable_partition(heirs, [](const Node* node) { return node->op->view == nullptr; });
  if (result.producer != nullptr) {
    heirs.push_back(result.producer);
  } else if (!result.is_constant() && !result.users.empty()) {
    heirs.push_back(result.users.back());
  }
  return heirs;
}

Node* heir_of(const Node& removed, const std::vector<Node*>& heirs) {
  const auto alike = std::ranges::find(heirs, removed.op, &Node::op);
  return alike != heirs.end() ? *alike : heirs.front();
}

}  // namespace

Node* Editor::commit(std::string_view name, Node& root, std::span<const Replacement> replacements) {
  applied_.push_back({std::string(name), root.origins.empty() ? "" : root.origins.back()});
  std::vector<Node*> added;
  for (Node* node = root.previous;
       node != nullptr && std::cmp_greater_equal(node->id, known_nodes_); node = node->previous) {
    added.push_back(node);
  }
  std::ranges::reverse(added);
  known_nodes_ = graph_.node_id_limit();

  std::vector<Node*> suspects = added;
  for (const auto& [from, to] : replacements) {
    if (from->type != to->type) {
      fail<Error>("the rewrite '{}' turned {} into {} at {}; this is a bug in Ridgeline", name,
                  from->type.to_string(), to->type.to_string(), root.describe());
    }
    graph_.replace(from, to);
    if (from->producer != nullptr) suspects.push_back(from->producer);
  }
  suspects.push_back(&root);
  const std::vector<Node*> removed = remove_dead(std::move(suspects));

  if (!replacements.empty()) {
    const std::vector<Node*> heirs = heirs_among(added, *replacements.front().to);
    if (!heirs.empty()) {
      for (const Node* node : removed) successions_.emplace_back(node, heir_of(*node, heirs));
    }
  }
  const auto kept = std::ranges::find(added, false, &Node::removed);
  Node* next = kept != added.end() ? *kept : &root;
  while (next != nullptr && next->removed) next = next->next;
  return next;
}

std::vector<Node*> Editor::remove_dead(std::vector<Node*> suspects) {
  std::vector<Node*> removed;
  while (!suspects.empty()) {
    Node* node = suspects.back();
    suspects.pop_back();
    if (node->removed || !is_dead(*node)) continue;
    graph_.remove(*node);
    removed.push_back(node);
    for (const Value* input : node->inputs) {
      if (input->producer != nullptr) suspects.push_back(input->producer);
    }
  }
  return removed;
}

std::vector<AppliedRewrite> Editor::finish() {
  // An heir is removed later than the nodes that it absorbed, so one backward pass finds the last.
  std::vector<Node*> last_heir(graph_.node_id_limit());
  std::vector<std::vector<const Node*>> absorbed(graph_.node_id_limit());
  for (const auto& [node, heir] : successions_ | std::views::reverse) {
    Node* last = heir->removed ? last_heir[heir->id] : heir;
    last_heir[node->id] = last;
    if (last != nullptr) absorbed[last->id].push_back(node);
  }
  for (Node* node : graph_.nodes()) {
    std::vector<const Node*>& sources = absorbed[node->id];
    if (sources.empty()) continue;
    sources.push_back(node);
    std::ranges::sort(sources, {}, &Node::id);
    std::vector<std::string> origins;
    std::unordered_set<std::string_view> seen;
    for (const Node* source : sources) {
      for (const std::string& origin : source->origins) {
        if (seen.insert(origin).second) origins.push_back(origin);
      }
    }
    node->origins = std::move(origins);
  }
  return std::move(applied_);
}

}  // namespace ridgeline::rewriting
