// Operators that write updates into a copy of their data, at places that int32 or int64 indices
// choose, as ONNX defines them. Updates are applied in order, so the last of a place wins.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// (data, indices, updates). Text "reduction": "none", "add", "mul", "max", "min" or "mean". A mean
// counts the data too, and is rounded down for integers.
extern const Op kScatterElements;  // Integer "axis".
extern const Op kScatterND;

}  // namespace ridgeline::ops
