// Operators that slide a window over the spatial axes of [batch, channels, spatial...].
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// The attributes that they share, with one entry for each spatial axis.
struct Window {
  Sizes size;
  Sizes strides;
  Sizes dilations;
  Shape pads_before;  // Never negative.
  Shape pads_after;
  bool ceil_mode = false;  // Pools only: a last window may hang over the padding.

  static Window from(const Attributes& attributes);
  Attributes to_attributes() const;
};

// (x, weights [outputs, channels / groups, size...]); integer "groups". A bias is a separate Add.
extern const Op kConv;

// Padding never wins, and NaN always does. A window on padding alone gives the type's least value.
extern const Op kMaxPool;

// The int64 position in the flattened input of each element that MaxPool picks. Integer
// "column_major": whether the spatial axes are flattened with the first one fastest. A window on
// padding alone gives -1.
extern const Op kMaxPoolIndices;

// Integer "count_padding": whether padding counts in the divisor. An overhang never does.
extern const Op kAveragePool;

}  // namespace ridgeline::ops
