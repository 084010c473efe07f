// A float32 MatMul, Conv or Attention can carry a rounding. It then rounds the operands of its
// products as base/rounding.h does, and still accumulates in float32 and gives float32. Attention
// may round the weights that multiply its values too.
#pragma once

#include "graph/graph.h"
#include "ridgeline/precision.h"

namespace ridgeline {

// kModel for none.
Precision rounding_of(const Node& node);

// Does nothing for kModel.
void set_rounding(Attributes& attributes, Precision precision);

// Whether it is a constant that only products read, and all of them in 16 bits.
bool is_rounded_weight(const Value& value);

}  // namespace ridgeline
