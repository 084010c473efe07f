// A weight as its file holds it: narrow codes, and what turns them into numbers. Each value is
//
//   (code - zero point) · (scale · tensor scale)
//
// in float32, then rounded to `rounded_to`. The parts are constants, so a kernel packs each through
// the weight store and a compiled model saves each once. ops/coded.h finds and builds these.
#pragma once

#include "graph/constant.h"

namespace ridgeline {

struct CodedWeight {
  Constant::Pointer codes;
  Constant::Pointer scales;        // Of the codes' rank, with one element for each block; or null.
  Constant::Pointer zero_points;   // Shaped as the scales, or with one element; or null.
  Constant::Pointer tensor_scale;  // One element, or null.
  Sizes blocks;                    // For each axis of the codes, how many share a scale.
  DType rounded_to = DType::kFloat32;
  bool transposed = false;  // Whether the weight is the transpose of the matrix of codes.
};

}  // namespace ridgeline
