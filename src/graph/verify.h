// The rules of the IR, as an executable check.
#pragma once

#include "graph/graph.h"

namespace ridgeline {

// Throws Error, naming the node, unless every value is defined before its uses, producers and users
// agree with the nodes, and each node's outputs have the types that its shape rule gives.
void verify(const Graph& graph);

}  // namespace ridgeline
