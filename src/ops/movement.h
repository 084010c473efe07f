// Operators that rearrange elements by shape alone. Their sizes are attributes, not inputs, so
// shape arithmetic never has to run. Axes are never negative.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/builder.h"

namespace ridgeline::ops {

// These four have a view rule, so that a plan can turn them into strides.
extern const Op kReshape;    // Dims "shape", without 0 or -1 as codes.
extern const Op kTranspose;  // Integers "perm": output axis i is input axis perm[i].
extern const Op kBroadcast;  // Dims "shape": the result's, to which the input broadcasts.
extern const Op kSlice;      // For every axis, dims "starts" and "sizes" and integers "steps".

// Integer "axis".
extern const Op kConcat;

// (x, rank-0 value). For every axis, dims "before" and "after", none negative. Text "mode":
// "constant", "reflect", "edge" or "wrap".
extern const Op kPad;

// The helpers with a view rule return x itself where they would change nothing.
Value* reshape(Builder& builder, Value* x, Shape shape);
Value* transpose(Builder& builder, Value* x, Sizes perm);
Value* broadcast(Builder& builder, Value* x, Shape shape);
Value* slice(Builder& builder, Value* x, Shape starts, Shape sizes, Sizes steps);
Value* slice_axis(Builder& builder, Value* x, int axis, const Dim& start, const Dim& size);
Value* concat(Builder& builder, std::vector<Value*> parts, int axis);

// The strides of a dense tensor whose axes lie in `order`, outermost first; row-major if empty.
Strides dense_strides(const Shape& shape, const Sizes& order = {});

}  // namespace ridgeline::ops
