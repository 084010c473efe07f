// Which nodes a session's precision applies to.
#pragma once

#include "graph/graph.h"
#include "ridgeline/precision.h"

namespace ridgeline {

// Gives the graph's float32 products that rounding. See graph/rounding.h.
void apply_precision(Graph& graph, Precision precision);

}  // namespace ridgeline
