// The product of two matrices, as the reference evaluations of MatMul and Conv compute it.
#pragma once

#include "base/view.h"

namespace ridgeline::ops {

// out = a × b, for views of rank 2 and one numeric type. `a` is dense, and the rows of `out` are
// contiguous. Each output is summed in the order of k, in 64 bits, wherever in the matrix it lies.
void multiply(const View& a, const View& b, const View& out);

// The matrix of `rows` × `columns` that starts at element `offset` of a tensor; dense unless
// `strides` are given.
View matrix_at(const Tensor& tensor, int64_t offset, int64_t rows, int64_t columns,
               Sizes strides = {});

}  // namespace ridgeline::ops
