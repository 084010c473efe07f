#include "ops/sources.h"

#include <algorithm>

#include "base/fail.h"

namespace ridgeline::ops {
namespace {

std::vector<Type> infer_dims(const Node& node, Assumptions& /*assumptions*/) {
  const Sizes& shape = node.attributes.integers("shape");
  const Shape& values = node.attributes.dims("values");
  if (element_count(shape) != std::ssize(values)) {
    fail<ModelError>("expected values that fill the shape {}, but got {}", format_sizes(shape),
                     format_shape(values));
  }
  return {{DType::kInt64, to_shape(shape)}};
}

void evaluate_dims(const Evaluation& call) {
  std::ranges::copy(evaluate(call.attributes.dims("values")),
                    call.outputs[0].mutable_values<int64_t>().begin());
}

std::vector<Type> infer_iota(const Node& node, Assumptions& /*assumptions*/) {
  const Shape& range = node.attributes.dims("range");
  if (range.size() != 3) {
    fail<ModelError>("expected a start, a step and a count, but got {}", format_shape(range));
  }
  return {{DType::kInt64, {range[2]}}};
}

void evaluate_iota(const Evaluation& call) {
  const Sizes range = evaluate(call.attributes.dims("range"));
  auto next = static_cast<uint64_t>(range[0]);
  for (int64_t& element : call.outputs[0].mutable_values<int64_t>()) {
    element = static_cast<int64_t>(next);
    next += static_cast<uint64_t>(range[1]);
  }
}

std::optional<Shape> track_iota(const Node& node) {
  const Shape& range = node.attributes.dims("range");
  Shape elements;
  for (int64_t i = 0; i < range[2].constant(); ++i) elements.push_back(range[0] + range[1] * i);
  return elements;
}

}  // namespace

constinit const Op kDims{
    .name = "Dims",
    .min_inputs = 0,
    .max_inputs = 0,
    .infer = infer_dims,
    .evaluate = evaluate_dims,
    .track = [](const Node& node) { return std::optional(node.attributes.dims("values")); },
};

constinit const Op kIota{
    .name = "Iota",
    .min_inputs = 0,
    .max_inputs = 0,
    .infer = infer_iota,
    .evaluate = evaluate_iota,
    .track = track_iota,
};

Value* dims(Builder& builder, Shape values, Sizes shape) {
  return builder.add(kDims, {}, {{"values", std::move(values)}, {"shape", std::move(shape)}});
}

Value* iota(Builder& builder, const Dim& start, const Dim& step, const Dim& count) {
  return builder.add(kIota, {}, {{"range", Shape{start, step, count}}});
}

}  // namespace ridgeline::ops
