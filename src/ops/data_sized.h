// Operators whose results have a size that only their data tells. They are no nodes of a graph, but
// run between the segments of a plan. Their operands' types and ranks have been checked.
#pragma once

#include <cstdint>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline::ops {

// The int64 coordinates of the elements that are not 0, as [rank, count].
Tensor nonzero(const Tensor& x);

// The slices along `axis` for which `condition` holds. Throws InputError if one is past the end.
Tensor compress(const Tensor& x, const Tensor& condition, int axis);

// The distinct slices along `axis`; where each first is; which one each slice is; and how often
// each occurs. NaNs are equal and come last.
std::vector<Tensor> unique(const Tensor& x, int axis, bool sorted);

struct Suppression {
  int64_t most_per_class = 0;
  float overlap = 0;  // The intersection over union above which a box is dropped.
  bool has_least_score = false;
  float least_score = 0;
  bool centred_boxes = false;
};

// Rows of batch, class and box, from float32 boxes [batch, n, 4] and scores [batch, classes, n].
Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores, const Suppression& options);

}  // namespace ridgeline::ops
