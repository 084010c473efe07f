#include <numbers>

#include "ops/window.h"
#include "rewrite/harness.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

struct Norm {
  int axis = 1;
  bool centred = true;
  bool by_reciprocal = false;
  bool shows_variance = false;
  bool runtime_scale = false;
  Sizes scale{4};

  Value* operator()(Draft& s) const {
    Value* x = s.input({4, 4});
    const auto centre = [&] {
      return centred ? s.op(kSub, {x, s.reduce(kReduceMean, x, axis)}) : x;
    };
    Value* variance = s.reduce(kReduceMean, s.with(kPow, centre(), 2), axis);
    if (shows_variance) s.output(variance);
    Value* root = s.op(kSqrt, {s.with(kAdd, variance, 1e-3)});
    Value* y = by_reciprocal ? s.op(kMul, {s.op(kDiv, {s.number(1), root}), centre()})
                             : s.op(kDiv, {centre(), root});
    y = s.op(kMul, {runtime_scale ? s.input(to_shape(scale)) : s.weight(scale), y});
    return s.op(kAdd, {y, s.weight({4})});
  }
};

TEST(Patterns, Norms) {
  expect_outlines({
      {"layer norm", "LayerNorm", Norm{}},
      {"reciprocal", "LayerNorm", Norm{.by_reciprocal = true}},
      {"run-time scale", "LayerNorm", Norm{.runtime_scale = true}},
      {"scale of rank 2", "LayerNorm", Norm{.scale = {1, 4}}},
      {"scale by row", "LayerNorm {Mul Add}", Norm{.scale = {4, 1}}},
      {"scale adds an axis", "LayerNorm {Mul Add}", Norm{.scale = {1, 1, 4}}},
      {"rms norm", "RmsNorm {Add}", Norm{.centred = false}},
  });
  for (const Norm& miss : {Norm{.axis = 0}, Norm{.shows_variance = true}}) {
    EXPECT_THAT(outline(checked_rewrite(miss)), Not(HasSubstr("Norm")));
  }
}

TEST(Patterns, KeepTheOriginsAndNameOfWhatTheyAbsorb) {
  const Graph graph = checked_rewrite(Norm{.centred = false});
  const Node& norm = find_node(graph, kRmsNorm);
  EXPECT_THAT(norm.origins, ElementsAre("Pow0", "ReduceMean1", "Add2", "Sqrt3", "Div4", "Mul5"));
  EXPECT_EQ(norm.output()->name, "Mul5");
}

TEST(Patterns, Softmax) {
  const auto softmax = [](std::optional<int> max_axis, int sum_axis) -> Draw {
    return [=](Draft& s) {
      Value* x = s.input({4, 4});
      if (max_axis) x = s.op(kSub, {x, s.reduce(kReduceMax, x, *max_axis)});
      Value* exp = s.op(kExp, {x});
      return s.op(kDiv, {exp, s.reduce(kReduceSum, exp, sum_axis)});
    };
  };
  expect_outlines({
      {"rows", "Softmax", softmax(1, 1)},
      {"columns", "Softmax", softmax(0, 0)},
      {"two axes", "ReduceMax {Sub Exp} ReduceSum {Div}", softmax(0, 1)},
      {"no maximum", "{Exp} ReduceSum {Div}", softmax(std::nullopt, 1)},
  });
}

TEST(Patterns, Activations) {
  const auto gelu = [](double divisor, int halved) -> Draw {
    return [=](Draft& s) {
      Value* x = s.with(kMul, s.input({9}), 3);
      Value* gate = s.with(kAdd, s.op(kErf, {s.with(kDiv, x, divisor)}), 1);
      const auto half = [&](Value* y, int which) {
        return which == halved ? s.with(kMul, y, 0.5) : y;
      };
      return half(s.op(kMul, {half(x, 0), half(gate, 1)}), 2);
    };
  };
  const auto gelu_tanh = [](double cubic, bool factored) -> Draw {
    return [=](Draft& s) {
      Value* x = s.input({9});
      Value* inner = factored
                         ? s.op(kMul, {x, s.with(kAdd, s.op(kMul, {s.with(kMul, x, cubic), x}), 1)})
                         : s.op(kAdd, {x, s.with(kMul, s.with(kPow, x, 3), cubic)});
      Value* gate = s.with(kAdd, s.op(kTanh, {s.with(kMul, inner, 0.7978845608)}), 1);
      return s.op(kMul, {s.with(kMul, x, 0.5), gate});
    };
  };
  const auto silu = [](double slope, bool shows_gate) -> Draw {
    return [=](Draft& s) {
      Value* x = s.input({9});
      Value* gate = s.op(kSigmoid, {s.with(kMul, x, slope)});
      if (shows_gate) s.output(gate);
      return s.op(kMul, {gate, x});
    };
  };
  expect_outlines({
      {"half of x", "{Mul Gelu}", gelu(std::numbers::sqrt2, 0)},
      {"half of the gate", "{Mul Gelu}", gelu(std::numbers::sqrt2, 1)},
      {"half of the product", "{Mul Gelu}", gelu(std::numbers::sqrt2, 2)},
      {"no half", "{Mul Div Erf Add Mul}", gelu(std::numbers::sqrt2, -1)},
      {"another width", "{Mul Div Erf Add Mul Mul}", gelu(1.414, 2)},
      {"tanh", "{GeluTanh}", gelu_tanh(0.044715, false)},
      {"factored tanh", "{GeluTanh}", gelu_tanh(0.044715, true)},
      {"another cubic", "{Mul Mul Add Mul Mul Tanh Add Mul Mul}", gelu_tanh(0.045, true)},
      {"silu", "{Silu}", silu(1, false)},
      {"another slope", "{Mul Sigmoid Mul}", silu(1.702, false)},
      {"gate needed", "{Sigmoid Mul}", silu(1, true)},
  });
}

Value* linear(Draft& s, Value* x, int64_t width) {
  return s.op(kAdd, {s.weight({width}), s.op(kMatMul, {x, s.weight({4, width})})});
}

TEST(Patterns, MatMuls) {
  const auto gemm = [](const Sizes& bias) -> Draw {
    return [=](Draft& s) {
      Value* x = s.input({2, 3, 4});
      Value* product = s.op(kMatMul, {s.reshape(x, {6, 4}), s.weight({4, 4})});
      return s.op(kAdd, {s.reshape(s.op(kAdd, {product, s.weight(bias)}), {2, 3, 4}), x});
    };
  };
  expect_outlines({
      {"gemm", "MatMul {Add Add}", gemm({4})},
      {"bias by row", "Reshape MatMul {Add} Reshape {Add}", gemm({6, 1})},
      {"projections", "MatMul {Add} Slice Slice Slice",
       [](Draft& s) {
         Value* x = s.input({batch(), length(), 4});
         s.output(linear(s, x, 3));
         s.output(s.op(kMatMul, {x, s.weight({4, 1500})}));
         return linear(s, x, 1);
       }},
      {"gated", "MatMul {Add Silu} MatMul {Add Mul}",
       [](Draft& s) {
         Value* x = s.input({batch(), 4});
         Value* gate = s.op(kSilu, {linear(s, x, 6)});
         return s.op(kMul, {gate, linear(s, x, 6)});
       }},
  });
}

Attributes window() { return Window{{2, 2}, {1, 1}, {1, 1}, {0, 1}, {0, 0}}.to_attributes(); }

// [batch, 4, 4, 4] from an input of [batch, 2, 5, 4].
Value* conv(Draft& s, Value* x) {
  Attributes attributes = window();
  attributes.set("groups", int64_t{2});
  return s.op(kConv, {x, s.weight({4, 1, 2, 2})}, attributes);
}

TEST(Patterns, Convolutions) {
  const auto padded = [](Draft& s, double value, const std::string& mode) {
    return s.op(kPad, {s.input({batch(), 2, length(), 4}), s.number(value)},
                {{"before", Shape{0, 0, 1, 2}}, {"after", Shape{0, 0, 0, 1}}, {"mode", mode}});
  };
  const auto normalized = [](const Sizes& shape, bool shows_conv) -> Draw {
    return [=](Draft& s) {
      Value* y = s.op(kAdd, {conv(s, s.input({batch(), 2, 5, 4})), s.weight({4, 1, 1})});
      if (shows_conv) s.output(y);
      y = s.op(kDiv, {s.op(kSub, {y, s.weight(shape)}), s.with(kAdd, s.weight(shape), 2)});
      return s.with(kMax, s.op(kAdd, {s.op(kMul, {y, s.weight(shape)}), s.weight(shape)}), 0);
    };
  };
  expect_outlines({
      {"zeros", "Conv", [&](Draft& s) { return conv(s, padded(s, 0, "constant")); }},
      {"ones", "Pad Conv", [&](Draft& s) { return conv(s, padded(s, 1, "constant")); }},
      {"edge", "Pad Conv", [&](Draft& s) { return conv(s, padded(s, 0, "edge")); }},
      {"pool", "Pad MaxPool",
       [&](Draft& s) { return s.op(kMaxPool, {padded(s, 0, "constant")}, window()); }},
      {"batch norm", "Conv {Add Max}", normalized({1, 4, 1, 1}, false)},
      {"by column", "Conv {Add Sub Div Mul Add Max}", normalized({4}, false)},
      {"conv needed", "Conv {Add Sub Div Mul Add Max}", normalized({4, 1, 1}, true)},
      {"divided by zero", "Conv {Div}",
       [](Draft& s) { return s.with(kDiv, conv(s, s.input({1, 2, 5, 4})), 0); }},
  });
}

}  // namespace
}  // namespace ridgeline::testing
