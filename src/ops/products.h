// What MatMul, Conv and Attention have in common: operands that a matrix unit can take rounded.
#pragma once

#include <cstddef>

#include "graph/graph.h"

namespace ridgeline::ops {

// How many of the node's first inputs are such operands; 0 for any other operator.
size_t product_operands(const Node& node);

// Whether a rounding (graph/rounding.h) suits the node. It does not where the operands are
// quantised, nor where memory and not arithmetic sets the pace: in a depthwise convolution, and in
// attention over a cache.
bool can_round(const Node& node);

}  // namespace ridgeline::ops
