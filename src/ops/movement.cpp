// The operators that a plan can turn into strides.
#include "ops/movement.h"

#include <algorithm>
#include <numeric>

#include "base/dtype.h"
#include "base/view.h"
#include "ops/rules.h"

namespace ridgeline::ops {
namespace {

std::optional<Shape> track_view(const Node& node) { return track_movement(node, 1); }

bool is_empty(const Shape& shape) { return std::ranges::find(shape, Dim(0)) != shape.end(); }

std::vector<Type> infer_reshape(const Node& node, Assumptions& assumptions) {
  const Value& x = *node.inputs[0];
  const Shape& shape = node.attributes.dims("shape");
  if (!assumptions.equal(product(x.shape()), product(shape))) {
    fail<ModelError>("expected a shape of {} elements, but got {}", product(x.shape()).to_string(),
                     format_shape(shape));
  }
  return {{x.dtype(), shape}};
}

// Neighbouring axes that one step walks through.
struct Run {
  Dim size;
  Dim step;
};

// Outermost first, and never none.
std::vector<Run> runs_of(const Shape& shape, const Shape& steps) {
  std::vector<Run> runs;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!runs.empty() && runs.back().step == steps[axis] * shape[axis]) {
      runs.back() = {runs.back().size * shape[axis], steps[axis]};
    } else {
      runs.push_back({shape[axis], steps[axis]});
    }
  }
  if (runs.empty()) runs.push_back({1, 1});
  return runs;
}

// Each new axis must lie within one run. The outermost run needs no proof of that: the shape rule
// has made sure that the remaining axes fill it.
std::optional<Strides> view_reshape(const Node& node, const Strides& input) {
  const Shape& from = node.inputs[0]->shape();
  const Shape& to = node.attributes.dims("shape");
  if (is_empty(from) || is_empty(to)) return Strides{input.offset, dense_strides(to).steps};
  std::vector<Run> runs = runs_of(from, input.steps);
  Shape steps(to.size());
  for (size_t axis = to.size(); axis-- > 0;) {
    Run& run = runs.back();
    steps[axis] = run.step;
    run.step = run.step * to[axis];
    if (runs.size() == 1) continue;
    const std::optional<Dim> rest = exact_div(run.size, to[axis]);
    if (!rest) return std::nullopt;
    run.size = *rest;
    if (run.size == 1) runs.pop_back();
  }
  if (runs.size() > 1) return std::nullopt;
  return Strides{input.offset, steps};
}

void evaluate_reshape(const Evaluation& call) {
  const Tensor& out = call.outputs[0];
  copy_elements(call.inputs[0].data(), 1, out.mutable_data(), 1, out.size(),
                dtype_size(out.dtype()));
}

Sizes in_order(size_t rank) {
  Sizes axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

template <class List>
List permuted(const List& list, const Attributes& attributes) {
  List result;
  for (const int64_t axis : attributes.integers("perm")) result.push_back(list[axis]);
  return result;
}

std::vector<Type> infer_transpose(const Node& node, Assumptions& /*assumptions*/) {
  const Value& x = *node.inputs[0];
  const Sizes& perm = node.attributes.integers("perm");
  if (!std::ranges::is_permutation(perm, in_order(x.shape().size()))) {
    fail<ModelError>("expected a permutation of {} axes, but got {}", x.rank(), format_sizes(perm));
  }
  return {{x.dtype(), permuted(x.shape(), node.attributes)}};
}

std::optional<Strides> view_transpose(const Node& node, const Strides& input) {
  return Strides{input.offset, permuted(input.steps, node.attributes)};
}

// Fills the output from input 0, read from element `offset` on with these strides.
void copy_strided(const Evaluation& call, int64_t offset, Sizes strides) {
  const Tensor& x = call.inputs[0];
  std::byte* first = static_cast<std::byte*>(x.mutable_data()) + offset * dtype_size(x.dtype());
  copy_view({x.dtype(), first, call.outputs[0].shape(), std::move(strides)},
            View::of(call.outputs[0]));
}

void evaluate_transpose(const Evaluation& call) {
  copy_strided(call, 0, permuted(row_major_strides(call.inputs[0].shape()), call.attributes));
}

std::vector<Type> infer_broadcast(const Node& node, Assumptions& assumptions) {
  const Shape& shape = node.attributes.dims("shape");
  expect_broadcast(node.inputs[0]->shape(), shape, assumptions);
  return {{node.inputs[0]->dtype(), shape}};
}

std::optional<Strides> view_broadcast(const Node& node, const Strides& input) {
  const Shape& from = node.inputs[0]->shape();
  Shape steps(node.attributes.dims("shape").size() - from.size());
  for (size_t axis = 0; axis < from.size(); ++axis) {
    steps.push_back(from[axis] == 1 ? Dim(0) : input.steps[axis]);
  }
  return Strides{input.offset, steps};
}

void evaluate_broadcast(const Evaluation& call) {
  copy_strided(call, 0, View::of(call.inputs[0]).broadcast_strides(call.outputs[0].rank()));
}

std::vector<Type> infer_slice(const Node& node, Assumptions& assumptions) {
  const Shape& shape = node.inputs[0]->shape();
  const Shape& starts = node.attributes.dims("starts");
  const Shape& sizes = node.attributes.dims("sizes");
  const Sizes& steps = node.attributes.integers("steps");
  expect_entries("starts", starts.size(), shape.size());
  expect_entries("sizes", sizes.size(), shape.size());
  expect_entries("steps", steps.size(), shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (steps[axis] == 0) fail<ModelError>("expected a nonzero step on axis {}, but got 0", axis);
    if (sizes[axis] == 0) continue;
    const Dim& first = starts[axis];
    const Dim last = first + (sizes[axis] - 1) * steps[axis];
    const bool forwards = steps[axis] > 0;
    if (!assumptions.at_most(0, forwards ? first : last) ||
        !assumptions.at_most((forwards ? last : first) + 1, shape[axis])) {
      fail<ModelError>("expected a slice within the {} elements of axis {}, but got {} to {}",
                       shape[axis].to_string(), axis, first.to_string(), last.to_string());
    }
  }
  return {{node.inputs[0]->dtype(), sizes}};
}

Strides sliced(Strides strides, const Attributes& attributes) {
  const Shape& sizes = attributes.dims("sizes");
  if (is_empty(sizes)) return strides;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Dim& step = strides.steps[axis];
    strides.offset = strides.offset + attributes.dims("starts")[axis] * step;
    // A step that is never taken may be large enough to overflow.
    if (sizes[axis].range().high > 1) step = step * attributes.integers("steps")[axis];
  }
  return strides;
}

void evaluate_slice(const Evaluation& call) {
  const Strides strides = sliced(dense_strides(to_shape(call.inputs[0].shape())), call.attributes);
  copy_strided(call, strides.offset.constant(), evaluate(strides.steps));
}

}  // namespace

constinit const Op kReshape{
    .name = "Reshape",
    .infer = infer_reshape,
    .evaluate = evaluate_reshape,
    .track = [](const Node& node) { return node.inputs[0]->elements; },
    .view = view_reshape,
};

constinit const Op kTranspose{
    .name = "Transpose",
    .infer = infer_transpose,
    .evaluate = evaluate_transpose,
    .track = track_view,
    .view = view_transpose,
};

constinit const Op kBroadcast{
    .name = "Broadcast",
    .infer = infer_broadcast,
    .evaluate = evaluate_broadcast,
    .track = track_view,
    .view = view_broadcast,
};

constinit const Op kSlice{
    .name = "Slice",
    .infer = infer_slice,
    .evaluate = evaluate_slice,
    .track = track_view,
    .view = [](const Node& node,
               const Strides& input) { return std::optional(sliced(input, node.attributes)); },
    .elements_read = picked_elements,
};

Value* reshape(Builder& builder, Value* x, Shape shape) {
  if (shape == x->shape()) return x;
  return builder.add(kReshape, {x}, {{"shape", std::move(shape)}});
}

Value* transpose(Builder& builder, Value* x, Sizes perm) {
  if (perm == in_order(x->shape().size())) return x;
  return builder.add(kTranspose, {x}, {{"perm", std::move(perm)}});
}

Value* broadcast(Builder& builder, Value* x, Shape shape) {
  if (shape == x->shape()) return x;
  return builder.add(kBroadcast, {x}, {{"shape", std::move(shape)}});
}

Value* slice(Builder& builder, Value* x, Shape starts, Shape sizes, Sizes steps) {
  const size_t rank = x->shape().size();
  if (sizes == x->shape() && starts == Shape(rank) && steps == Sizes(rank, 1)) return x;
  return builder.add(
      kSlice, {x},
      {{"starts", std::move(starts)}, {"sizes", std::move(sizes)}, {"steps", std::move(steps)}});
}

Value* slice_axis(Builder& builder, Value* x, int axis, const Dim& start, const Dim& size) {
  const size_t rank = x->shape().size();
  Shape starts(rank);
  Shape sizes = x->shape();
  starts[checked_axis(axis, x->rank())] = start;
  sizes[axis] = size;
  return slice(builder, x, std::move(starts), std::move(sizes), Sizes(rank, 1));
}

Strides dense_strides(const Shape& shape, const Sizes& order) {
  Strides strides{.steps = Shape(shape.size())};
  Dim step = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    const size_t axis = order.empty() ? i : static_cast<size_t>(order[i]);
    strides.steps[axis] = step;
    step = step * shape[axis];
  }
  return strides;
}

}  // namespace ridgeline::ops
