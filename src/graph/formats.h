// The formats in which a node reads its weights and its activations. They decide which unit of a
// device can run it, and how many bytes it moves.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace ridgeline {

struct NodeFormats {
  NumberFormat weights;
  NumberFormat activations;  // The unit follows `activations.element`.
};

// Nothing if the node reads no constant. The weights are its largest one.
std::optional<NodeFormats> formats_of(const Node& node);

// Declares that a product's activations are exact in a format narrower than their type. That
// changes no result, but lets a kernel use that format's unit.
void set_activation_format(Attributes& attributes, const NumberFormat& format);

// Whether the node has such a declaration, or a weight that is stored in a format of its own. A
// rewrite that would lose either must leave the node alone.
bool has_declared_format(const Node& node);

// The bytes that one element takes in memory, with its share of any scales.
double element_bytes(const Value& value);

}  // namespace ridgeline
