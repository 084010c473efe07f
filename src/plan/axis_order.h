// Dense layouts as orders of axes, and the order that each value's consumers would like it in.
#pragma once

#include <optional>
#include <vector>

#include "plan/cover.h"

namespace ridgeline {

// Axes from the outermost in memory to the innermost.
using AxisOrder = Sizes;

// The order that a dense layout fixes; nothing for the others.
std::optional<AxisOrder> order_of(Layout layout, int rank);

// The order in which strides of these sizes walk memory.
AxisOrder order_of(const Sizes& steps);

// Whether a tensor with these strides may be handed to a port of this layout.
bool satisfies(const Shape& shape, const Strides& strides, Layout layout);

// Whether two orders put a tensor's elements in the same places.
bool same_placement(const Shape& shape, const AxisOrder& a, const AxisOrder& b);

// For each value id, the order that would spare a conversion further on, if any. One backward pass
// carries each demand up through views and through kernels that take any strides.
std::vector<std::optional<AxisOrder>> wanted_orders(const Graph& graph,
                                                    const std::vector<Unit>& units);

}  // namespace ridgeline
