// Named rewrites, which turn an imported graph into the canonical, fused form that kernels match.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ridgeline {

struct RewriteOptions {
  // Stops after this many applications, to bisect a wrong result. The graph is then still valid.
  std::optional<int64_t> limit;

  // Whether work in fp16 and bf16 moves onto float32: see widening.h.
  bool widen_halves = false;
};

struct AppliedRewrite {
  std::string name;
  std::string node;  // The file's node at which it matched.
};

// Afterwards no node has only constant inputs, unless folding it would cost memory, and every
// elementwise operator is inside an Elementwise group. Returns what it did, in order.
std::vector<AppliedRewrite> rewrite(Graph& graph, const RewriteOptions& options = {});

}  // namespace ridgeline
