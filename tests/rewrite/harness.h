// Builds small graphs, and checks their rewriting against the reference evaluation.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "base/fail.h"
#include "graph/builder.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "rewrite/rewrite.h"

namespace ridgeline::testing {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Symbols, which the checks bind to 2 and 5.
Dim batch();
Dim length();

// Gives each node and value a name of its own, as a file does.
class Draft : public Builder {
 public:
  using Builder::Builder;

  Value* input(Shape shape, DType dtype = DType::kFloat32);
  Value* weight(Sizes shape, DType dtype = DType::kFloat32);
  Value* number(double value) { return scalar(DType::kFloat32, value); }
  Value* filled(Sizes shape, double value);
  void output(Value* value);

  Value* op(const Op& op, std::vector<Value*> inputs, Attributes attributes = {});
  Value* with(const Op& op, Value* x, double y) { return this->op(op, {x, scalar(x->dtype(), y)}); }
  Value* reshape(Value* x, Shape shape) { return op(ops::kReshape, {x}, {{"shape", shape}}); }
  Value* expand(Value* x, Shape shape) { return op(ops::kBroadcast, {x}, {{"shape", shape}}); }
  Value* transpose(Value* x, Sizes perm) { return op(ops::kTranspose, {x}, {{"perm", perm}}); }
  Value* cast(Value* x, DType to) { return op(ops::kCast, {x}, {{"to", to}}); }
  Value* reduce(const Op& op, Value* x, int axis) {
    return this->op(op, {x}, {{"axes", Sizes{axis}}});
  }

  // 0, 1, 2... along the one axis of `shape` that is not 1.
  Value* range(const Shape& shape);
};

// Returns the last output, if there is one to add.
using Draw = std::function<Value*(Draft&)>;

Graph drawn(const Draw& draw);

// The operators in order, such as "MatMul {Add Max}", where braces are a group.
std::string outline(const Graph& graph);

// Stops the rewriting after each application in turn. Every stop must be a valid graph whose
// outputs and named values are as before, on finite inputs and with NaNs and infinities among them.
Graph checked_rewrite(const Draw& draw);

// The first node that applies `op`.
const Node& find_node(const Graph& graph, const Op& op);

struct Case {
  std::string name;
  std::string outline;
  Draw draw;
};

void expect_outlines(const std::vector<Case>& cases);

}  // namespace ridgeline::testing
