// Cutting a tensor along an axis and joining such pieces, for the nodes that run between plans.
// Unlike the core operators, these take strings too.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/sizes.h"
#include "ridgeline/tensor.h"

namespace ridgeline::ops {

// Copies `count` elements between tensors of one type.
void copy_run(const Tensor& from, int64_t from_index, const Tensor& to, int64_t to_index,
              int64_t count);

// A copy of the positions from `start` on the axis.
Tensor piece_of(const Tensor& x, int axis, int64_t start, int64_t length);

// The same for one position, without the axis.
Tensor layer_of(const Tensor& x, int axis, int64_t index);

// The pieces along the axis, in this shape. Each must fit it on the other axes, and has either the
// axis too or else counts as one position.
Tensor join_pieces(std::span<const Tensor> pieces, int axis, DType dtype, Sizes shape);

// The memory that a tensor takes, with its bookkeeping, which outweighs a small one.
uint64_t footprint_of(const Tensor& tensor);

}  // namespace ridgeline::ops
