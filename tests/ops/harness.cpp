#include "ops/harness.h"

#include <numeric>

#include "base/dtype.h"

namespace ridgeline::testing {

std::vector<DType> computable_dtypes() {
  std::vector<DType> dtypes;
  for (uint8_t code = 0; code <= static_cast<uint8_t>(DType::kBFloat16); ++code) {
    if (is_computable(DType{code})) dtypes.push_back(DType{code});
  }
  return dtypes;
}

Tensor floats(Sizes shape, const std::vector<double>& values) {
  return from_doubles(DType::kFloat32, std::move(shape), values);
}

Tensor vector_of(DType dtype, const std::vector<double>& values) {
  return from_doubles(dtype, {std::ssize(values)}, values);
}

Tensor integers(const Sizes& values, DType dtype) {
  return from_integers(dtype, {std::ssize(values)}, values);
}

Tensor counting(Sizes shape, DType dtype) {
  Sizes values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return from_integers(dtype, std::move(shape), values);
}

std::vector<Tensor> run_all(const Op& op, const std::vector<Tensor>& inputs,
                            const Attributes& attributes) {
  Graph graph;
  Node node{.op = &op, .attributes = attributes};
  for (const Tensor& input : inputs) {
    node.inputs.push_back(graph.add_input("", {input.dtype(), to_shape(input.shape())}));
  }
  return evaluate_op(op, attributes, inputs, infer_types(node, graph.assumptions()));
}

Tensor run(const Op& op, const std::vector<Tensor>& inputs, const Attributes& attributes) {
  return run_all(op, inputs, attributes)[0];
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

void expect_examples(const std::vector<Example>& examples, double tolerance) {
  for (size_t i = 0; i < examples.size(); ++i) {
    const Example& example = examples[i];
    SCOPED_TRACE(fmt::format("example {}, {}", i, example.op.name));
    const Tensor result = run(example.op, example.inputs, example.attributes);
    EXPECT_TRUE(is_close(result, example.expected, tolerance));
    if (!is_float(result.dtype())) {
      EXPECT_EQ(to_integers(result), to_integers(example.expected));
    }
  }
}

}  // namespace ridgeline::testing
