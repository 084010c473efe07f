// Applies rewrites one at a time, leaving a valid graph without dead nodes after each.
//
// A rewrite builds new nodes and never changes an old one, so a name can only pass to a value with
// the same contents. Old nodes go when nothing needs them any more, so no rewrite can swallow a
// value that is used elsewhere.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "rewrite/rewrite.h"

namespace ridgeline::rewriting {

struct Replacement {
  Value* from;
  Value* to;
};

class Editor {
 public:
  Editor(Graph& graph, const RewriteOptions& options)
      : graph_(graph), options_(options), known_nodes_(graph.node_id_limit()) {}

  Graph& graph() const { return graph_; }
  size_t applied_count() const { return applied_.size(); }
  bool at_limit() const { return options_.limit && std::ssize(applied_) >= *options_.limit; }

  // Records one application at `root`, ahead of which all its new nodes lie, and removes what is
  // dead after the replacements. Returns where a walk goes on: at the first new node, if any.
  Node* commit(std::string_view name, Node& root, std::span<const Replacement> replacements);

  // Gives each node the origins of those that it absorbed, and returns the record.
  std::vector<AppliedRewrite> finish();

 private:
  // Removes the dead among `suspects` and whatever only they needed, and returns all that.
  std::vector<Node*> remove_dead(std::vector<Node*> suspects);

  Graph& graph_;
  const RewriteOptions& options_;
  size_t known_nodes_;  // Nodes with an id from here on belong to the application in progress.
  std::vector<AppliedRewrite> applied_;

  // Each removed node and the one that took over its work. Handing the origins on at once would
  // copy them again at every link of a long chain.
  std::vector<std::pair<const Node*, Node*>> successions_;
};

}  // namespace ridgeline::rewriting
