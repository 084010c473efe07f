// Seeded inputs that a model accepts, for when the caller has none at hand.
#pragma once

#include <string>

#include "graph/graph.h"

namespace ridgeline {

// Ones for bools and for anything called a mask, floats between 0 and 1, and integers that are
// valid for every Gather that they reach. `graph` is as imported. The name is the seed.
Tensor generate_input(const Graph& graph, const Bindings& bindings, const std::string& name,
                      DType dtype, const Sizes& shape);

}  // namespace ridgeline
