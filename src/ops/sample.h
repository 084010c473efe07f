// Operators that read an image [batch, channels, spatial...] at places that are data. Floats only.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// (image, points [batch, count, spatial axes]) gives [batch, channels, count]. A point has a
// coordinate for each axis, in their order, counted in elements. Text "mode": "nearest", "linear"
// or "cubic". Text "padding": "zeros", "border" or "reflection". Integer "align_corners": whether
// the image ends at the centres of its outer elements, and not at their edges.
extern const Op kSample;

// (image of rank 4, boxes [count, 4], int64 images [count]) gives [count, channels, height, width].
// A box is x1, y1, x2, y2 in elements, and is cut into the bins of the integers "size". Text
// "mode": "avg" and "max" as in ONNX's RoiAlign, with integer "samples" for each bin and axis (0 to
// suit the box); or "whole" for the greatest of the elements that a bin touches, as in MaxRoiPool.
extern const Op kRegionPool;

}  // namespace ridgeline::ops
