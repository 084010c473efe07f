// Rearranging a value one axis at a time, for the expansions. Axes are never negative.
#pragma once

#include "formats/onnx/expansion.h"

namespace ridgeline::onnx {

Value* permute(const Expansion& node, Value* x, Sizes perm);
Value* move_axis(const Expansion& node, Value* x, int from, int to);

// x with the axes from `begin` up to `end` replaced by axes of these sizes.
Value* replace_axes(const Expansion& node, Value* x, int begin, int end, const Shape& sizes);

// x with a new axis of size 1.
Value* insert_axis(const Expansion& node, Value* x, int axis);

// x with its axis cut into `count` equal parts, which a new axis ahead of it counts.
Value* split_axis(const Expansion& node, Value* x, int axis, const Dim& count);

// x with `axis` and the next as one.
Value* join_axes(const Expansion& node, Value* x, int axis);

// x with each position of the axis `count` times in a row.
Value* repeat_each(const Expansion& node, Value* x, int axis, const Dim& count);

Value* part_of(const Expansion& node, Value* x, int axis, const Dim& start, const Dim& size);
Value* reversed(const Expansion& node, Value* x, int axis);
Value* pad_axis(const Expansion& node, Value* x, int axis, const Dim& before, const Dim& after,
                double value = 0);

// x cut or padded with `value` at the end of the axis, to this size.
Value* fit_axis(const Expansion& node, Value* x, int axis, const Dim& size, double value = 0);

// The parts, each broadcast to `shape`, along a new last axis.
Value* stack(const Expansion& node, std::vector<Value*> parts, Shape shape);

// ONNX's Gather.
Value* pick(const Expansion& node, Value* x, int axis, Value* indices);

// A size as a scalar.
Value* size_value(const Expansion& node, const Dim& size, DType dtype = DType::kInt64);

// The size that an operand of one element holds, which must be at least `least`.
Dim size_in(const Expansion& node, const Value* operand, int64_t least);

// A vector of `count` elements, shaped to broadcast along `axis` among `rank` axes.
Value* along(const Expansion& node, Value* vector, const Dim& count, int axis, int rank);

}  // namespace ridgeline::onnx
