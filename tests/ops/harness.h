// Running one operator on tensors, and building small graphs with symbolic sizes.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "base/elements.h"
#include "graph/builder.h"
#include "ridgeline/error.h"
#include "support/tensors.h"

namespace ridgeline {

inline void PrintTo(const Dim& dim, std::ostream* out) { *out << dim.to_string(); }

}  // namespace ridgeline

namespace ridgeline::testing {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kGreatest = std::numeric_limits<int64_t>::max();

std::vector<DType> computable_dtypes();

Tensor floats(Sizes shape, const std::vector<double>& values);
Tensor vector_of(DType dtype, const std::vector<double>& values);
Tensor integers(const Sizes& values, DType dtype = DType::kInt64);

// 0, 1, 2, ... in this shape.
Tensor counting(Sizes shape, DType dtype = DType::kFloat32);

// The shape rule, then the reference evaluation.
std::vector<Tensor> run_all(const Op& op, const std::vector<Tensor>& inputs,
                            const Attributes& attributes = {});
Tensor run(const Op& op, const std::vector<Tensor>& inputs, const Attributes& attributes = {});

// The message of the Error that `work` throws; empty if it throws none.
std::string error_of(const std::function<void()>& work);

struct Example {
  const Op& op;
  std::vector<Tensor> inputs;
  Tensor expected;
  Attributes attributes;
};

// Integers must be equal, and floats within the tolerance.
void expect_examples(const std::vector<Example>& examples, double tolerance = 0);

class SymbolicTest : public ::testing::Test {
 protected:
  Value* input(Shape shape, DType dtype = DType::kFloat32) {
    return graph.add_input("", {dtype, std::move(shape)});
  }
  bool holds(const Bindings& bindings) const { return graph.assumptions().hold(bindings); }

  Graph graph;
  Builder builder{graph};
  const Dim b = Dim::symbol("b");
  const Dim s = Dim::symbol("s");
};

}  // namespace ridgeline::testing
