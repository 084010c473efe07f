// What operators say before a run: shapes, assumptions, tracked elements, views and costs.
#include <algorithm>
#include <random>

#include "base/view.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/harness.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/registry.h"
#include "ops/sources.h"
#include "ops/window.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using enum DType;
using ::testing::HasSubstr;
using ShapeRules = SymbolicTest;
using Tracking = SymbolicTest;
using Views = SymbolicTest;

Attributes line_window(int64_t size, int64_t stride, int64_t groups = 1) {
  Attributes attributes = Window{{size}, {stride}, {1}, {0}, {0}}.to_attributes();
  attributes.set("groups", groups);
  return attributes;
}

TEST_F(ShapeRules, RefusalsSayWhatWasExpectedAndWhatCame) {
  struct Case {
    const Op& op;
    std::vector<Value*> inputs;
    Attributes attributes;
    const char* message;
  };
  Value* x = input({2, 3});
  Value* signal = input({1, 4, 5});
  Value* heads = input({1, 2, 3, 4});
  Value* index = input({3, 3}, kInt64);
  const auto part = [](int64_t start, int64_t step) {
    return Attributes{
        {"starts", Shape{0, start}}, {"sizes", Shape{2, 2}}, {"steps", Sizes{1, step}}};
  };
  const auto pads = [](std::string mode, int64_t before) {
    return Attributes{{"mode", mode}, {"before", Shape{before}}, {"after", Shape{2}}};
  };
  const std::vector<Case> cases{
      {kAdd, {x, input({4})}, {}, "broadcast together, but got [2, 3] and [4]"},
      {kAdd, {x, index}, {}, "one type, but got float32 and int64"},
      {kExp, {index}, {}, "expected floats, but got int64"},
      {kWhere, {x, x, x}, {}, "bool condition, but got float32"},
      {kCast, {x}, {{"to", kString}}, "cast to string is not supported"},
      {kReshape, {x}, {{"shape", Shape{7}}}, "6 elements, but got [7]"},
      {kReshape, {x}, {{"shape", Shape{-2, -3}}}, "negative shape"},
      {kTranspose, {x}, {{"perm", Sizes{0, 0}}}, "permutation of 2 axes, but got [0, 0]"},
      {kBroadcast, {x}, {{"shape", Shape{1, 3}}}, "broadcasts to [1, 3], but got [2, 3]"},
      {kSlice, {x}, part(1, 2), "3 elements of axis 1, but got 1 to 3"},
      {kSlice, {x}, part(0, -1), "but got 0 to -1"},
      {kSlice, {x}, part(0, 0), "nonzero step"},
      {kConcat, {x, input({3, 3})}, {{"axis", 1}}, "but got 2 and 3"},
      {kConcat, {x, signal}, {{"axis", 1}}, "one rank, but got 2 and 3"},
      {kPad, {input({0}), input({})}, pads("wrap", 0), "axis 0, but it is empty"},
      {kPad, {input({3}), input({})}, pads("edge", -1), "no negative padding"},
      {kPad, {input({3}), input({})}, pads("mirror", 0), "but got 'mirror'"},
      {kGather, {x, x}, {{"axis", 0}}, "indices, but got float32"},
      {kGather, {x, index}, {{"axis", 2}}, "rank 2, but got 2"},
      {kGatherElements, {x, index}, {{"axis", 1}}, "but got [3, 3]"},
      {kGatherND, {x, index}, {{"batch_dims", 0}}, "1 to 2 coordinates, but got 3"},
      {kReduceSum, {x}, {{"axes", Sizes{1, 1}}}, "ascending order, but got [1, 1]"},
      {kArgMax, {input({0})}, {{"axis", 0}}, "it is empty"},
      {kMatMul, {x, x}, {}, "inner sizes to be equal, but got 3 and 2"},
      {kMatMul, {x, input({3})}, {}, "rank 2 or more, but got [3]"},
      {kConv, {signal, input({2, 3, 1})}, line_window(1, 1), "3 input channels, but got 4"},
      {kConv, {signal, input({3, 2, 1})}, line_window(1, 1, 2), "divide the 3 output channels"},
      {kMaxPool, {signal}, line_window(6, 1), "window of 6, but with its padding it has size 5"},
      {kMaxPool, {signal}, line_window(2, 0), "'strides' from 1"},
      {kLayerNorm, {x, input({3}), input({2})}, {}, "shape [3], but got [2]"},
      {kAttention, {input({1, 3, 3, 4}), heads, heads}, {}, "divide the 3 query heads, but got 2"},
      {kAttention, {heads, heads, heads, heads}, {}, "broadcasts to [1, 2, 3, 3]"},
  };
  for (const Case& each : cases) {
    EXPECT_THAT(error_of([&] { builder.add(each.op, each.inputs, each.attributes); }),
                HasSubstr(each.message));
  }
}

TEST_F(ShapeRules, BroadcastingAssumesThatSizesAgree) {
  EXPECT_EQ(builder.add(kAdd, {input({b, 1, s}), input({7, 4})})->shape(), (Shape{b, 7, 4}));
  EXPECT_TRUE(holds({{"b", 2}, {"s", 4}}));
  EXPECT_FALSE(holds({{"b", 2}, {"s", 1}}));
}

TEST_F(ShapeRules, SlicesReshapesAndWindowsAssumeThatTheyFit) {
  slice_axis(builder, input({512}), 0, 0, s);
  reshape(builder, input({b}), {floor_div(b, 2), 2});
  EXPECT_EQ(builder.add(kMaxPool, {input({1, 1, s})}, line_window(3, 2))->shape()[2],
            floor_div(s - 1, 2));
  EXPECT_TRUE(holds({{"b", 4}, {"s", 512}}));
  EXPECT_TRUE(holds({{"b", 4}, {"s", 3}}));
  EXPECT_FALSE(holds({{"b", 4}, {"s", 513}}));
  EXPECT_FALSE(holds({{"b", 4}, {"s", 2}}));
  EXPECT_FALSE(holds({{"b", 5}, {"s", 3}}));
}

TEST_F(ShapeRules, CeilModeDropsAWindowThatStartsBeyondTheInput) {
  for (int64_t i = 0; i < 81; ++i) {
    const int64_t size = i % 3 + 1;
    const int64_t stride = i / 3 % 3 + 1;
    const int64_t before = i / 9 % 3;
    const int64_t after = i / 27;
    const Window window{{size}, {stride}, {1}, {before}, {after}, true};
    const Dim stops = builder.add(kMaxPool, {input({1, 1, s})}, window.to_attributes())->shape()[2];
    for (int64_t length = 3; length < 9; ++length) {
      int64_t expected = ceil_div(length + before + after - size, stride) + 1;
      if ((expected - 1) * stride >= length + before) --expected;
      EXPECT_EQ(stops.evaluate({{"s", length}}), expected) << i;
    }
  }
}

TEST_F(ShapeRules, DecompositionsGiveTheTypeOfTheirOperator) {
  Value* x = input({b, 4, s, 8}, kFloat16);
  Value* keys = input({b, 2, s + 5, 8}, kFloat16);
  Value* vector = input({8}, kFloat16);
  const Attributes attributes{
      {"axis", 2}, {"epsilon", 1e-5}, {"scale", 1.0}, {"causal", 1}, {"nan_to_zero", 1}};
  for (const Node* node : {builder.add_node(kSoftmax, {x}, attributes),
                           builder.add_node(kLayerNorm, {x, vector, vector}, attributes),
                           builder.add_node(kRmsNorm, {x, vector}, attributes),
                           builder.add_node(kAttention, {x, keys, keys}, attributes),
                           builder.add_node(kGeluTanh, {x})}) {
    EXPECT_EQ(node->op->decompose(builder, node->inputs, attributes)[0]->type, x->type);
  }
}

TEST_F(Tracking, FollowsShapeArithmetic) {
  Value* shape = dims(builder, {b, s, 768}, {3});
  const auto given = [&](const Sizes& values) { return builder.constant(integers(values)); };
  const auto of = [&](const Op& op, const Sizes& other) {
    return builder.add(op, {shape, given(other)});
  };
  Value* target = concat(builder, {slice_axis(builder, shape, 0, 0, 2), given({-1})}, 0);
  Value* is_code = builder.add(kEqual, {target, given({-1})});
  Value* square = broadcast(builder, reshape(builder, dims(builder, {b, s}, {2}), {2, 1}), {2, 2});
  const std::vector<std::pair<Value*, std::optional<Shape>>> cases{
      {builder.add(kGather, {shape, given({-2, 0})}, {{"axis", 0}}), Shape{s, b}},
      {builder.add(kWhere, {is_code, given({1}), target}), Shape{b, s, 1}},
      {builder.add(kNot, {is_code}), Shape{1, 1, 0}},
      {transpose(builder, square, {1, 0}), Shape{b, s, b, s}},
      {iota(builder, s, 2, 2), Shape{s, s + 2}},
      {of(kMul, {2}), Shape{b * 2, s * 2, 1536}},
      {of(kDiv, {1, 2, 0}), Shape{b, floor_div(s, 2), 0}},
      {of(kMin, {512}), Shape{min(b, 512), min(s, 512), 512}},
      {builder.add(kAbs, {builder.add(kNeg, {shape})}), Shape{b, s, 768}},
      {reduce(builder, kReduceProd, shape, {0}), Shape{b * s * 768}},
      {reduce(builder, kReduceSum, square, {1}), Shape{b * 2, s * 2}},
      {reduce(builder, kReduceMin, cast(builder, square, kInt32), {0}), Shape(2, min(b, s))},
      {cast(builder, dims(builder, {s, (int64_t{1} << 32) + 5}, {2}), kInt32), Shape{s, 5}},
      {cast(builder, shape, kBool), Shape{1, 1, 1}},
      {cast(builder, shape, kInt8), std::nullopt},
      {of(kEqual, {1}), std::nullopt},
      {of(kAdd, {kGreatest, 0, 0}), std::nullopt},
      {builder.add(kAdd, {shape, input({3}, kInt64)}), std::nullopt},
  };
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(cases[i].first->elements, cases[i].second) << i;
  }
}

TEST_F(Tracking, AgreesWithEvaluation) {
  const Shape operands{s, 0 - s, s - 4, s + 1, b * s, floor_div(b, 2), 3, -2, 0};
  int tracked = 0;
  for (const Op* op :
       {&kAdd, &kSub, &kMul, &kDiv, &kMod, &kFmod, &kMin, &kMax, &kEqual, &kLess, &kLessOrEqual}) {
    for (size_t i = 0; i < operands.size() * operands.size(); ++i) {
      const Dim& x = operands[i / operands.size()];
      const Dim& y = operands[i % operands.size()];
      const Value* result = builder.add(*op, {dims(builder, {x}, {1}), dims(builder, {y}, {1})});
      if (!result->elements) continue;
      ++tracked;
      for (const int64_t size : {1, 3, 4, 9}) {
        const Bindings at{{"s", size}, {"b", size * 3 % 8}};
        EXPECT_EQ(evaluate(*result->elements, at),
                  to_integers(run(*op, {integers({x.evaluate(at)}), integers({y.evaluate(at)})})))
            << op->name << "(" << x.to_string() << ", " << y.to_string() << ")";
      }
    }
  }
  EXPECT_GT(tracked, 700);
}

std::optional<Strides> view_of(const Value* value, const Strides& input) {
  return value->producer->op->view(*value->producer, input);
}

TEST_F(Views, FollowSymbolicStrides) {
  Value* x = input({b, s, 768});
  const Strides third{768, {s * 2304, 2304, 1}};
  EXPECT_EQ(view_of(reshape(builder, x, {b, s, 12, 64}), third),
            (Strides{768, {s * 2304, 2304, 64, 1}}));
  EXPECT_EQ(view_of(reshape(builder, x, {b * s, 768}), third), (Strides{768, {2304, 1}}));
  EXPECT_EQ(view_of(reshape(builder, x, {b, s * 768}), third), std::nullopt);
  const Shape unrelated{Dim::symbol("n"), 1, 5};
  EXPECT_EQ(view_of(reshape(builder, x, unrelated), dense_strides(x->shape())),
            dense_strides(unrelated));
  Value* image = input({2, 8, b, s});
  EXPECT_EQ(
      view_of(reshape(builder, image, {2, 8, b * s}), dense_strides(image->shape(), {0, 2, 3, 1})),
      (Strides{0, {b * s * 8, 1, 8}}));
  EXPECT_EQ(view_of(broadcast(builder, input({s, 1}), {b, s, 4}), {3, {2, 1}}),
            (Strides{3, {0, 2, 0}}));
  EXPECT_EQ(view_of(slice(builder, input({s, 4}), {s - 1, 1}, {s, 2}, {-1, 2}), {0, {4, 1}}),
            (Strides{s * 4 - 3, {-4, 2}}));
}

// A shape of 24 elements.
Shape random_shape(std::minstd_rand& random) {
  Shape shape(random() % 4 + 1, 1);
  for (const int64_t factor : {2, 2, 2, 3}) {
    Dim& size = shape[random() % shape.size()];
    size = size * factor;
  }
  return shape;
}

// Whether some strides read these positions in this shape.
bool is_strided(const Sizes& positions, const Sizes& shape) {
  const Sizes dense = row_major_strides(shape);
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    int64_t position = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] > 1) position += i / dense[axis] % shape[axis] * positions[dense[axis]];
    }
    if (position != positions[i]) return false;
  }
  return true;
}

TEST_F(Views, ReshapeFindsStridesExactlyWhereTheyExist) {
  std::minstd_rand random(1);
  const Tensor buffer = counting({24}, kInt64);
  const auto read = [&](const Shape& shape, const Strides& strides) {
    return to_integers(
        to_tensor({kInt64, buffer.mutable_data(), evaluate(shape), evaluate(strides.steps)}));
  };
  for (int round = 0; round < 500; ++round) {
    const Shape from = random_shape(random);
    const Shape to = random_shape(random);
    Sizes order = to_integers(counting({std::ssize(from)}, kInt64));
    std::ranges::shuffle(order, random);
    const Strides strides = dense_strides(from, order);
    const Sizes positions = read(from, strides);
    const auto view = view_of(builder.add(kReshape, {input(from)}, {{"shape", to}}), strides);
    ASSERT_EQ(view.has_value(), is_strided(positions, evaluate(to))) << round;
    if (view) {
      EXPECT_EQ(read(to, *view), positions) << round;
    }
  }
}

TEST(Costs, CountWhatIsComputedAndRead) {
  const auto flops = [](const Op& op, const std::vector<Sizes>& inputs, const Sizes& output) {
    return op.flops({line_window(3, 1), inputs, {&output, 1}});
  };
  EXPECT_EQ(flops(kMatMul, {{2, 3, 5}, {5, 7}}, {2, 3, 7}), 2 * 42 * 5);
  EXPECT_EQ(flops(kConv, {{1, 4, 9}, {6, 2, 3}}, {1, 6, 7}), 2 * 42 * 6);
  EXPECT_EQ(flops(kMaxPool, {{1, 4, 9}}, {1, 4, 7}), 28 * 3);
  EXPECT_EQ(flops(kReduceSum, {{4, 9}}, {4, 1}), 36);
  EXPECT_EQ(flops(kAttention, {{1, 2, 3, 8}, {1, 1, 5, 8}, {1, 1, 5, 4}}, {1, 2, 3, 4}), 30 * 29);
  const std::vector<Sizes> inputs{{30000, 8}, {5}};
  const std::vector<Sizes> outputs{{5, 8}};
  EXPECT_EQ(kGather.elements_read({{}, inputs, outputs}, 0), 40);
  EXPECT_EQ(kGather.elements_read({{}, inputs, outputs}, 1), 5);
}

TEST(Registry, FindsEveryOperatorAndKeepsNamesUnique) {
  static constexpr Op kCustom{.name = "Custom"};
  for (const Op* op : all_ops()) {
    EXPECT_EQ(find_op(op->name), op);
    EXPECT_EQ(op->infer == nullptr || op->evaluate == nullptr, op == &kOpaque) << op->name;
  }
  EXPECT_EQ(find_op("Custom"), nullptr);
  register_op(kCustom);
  EXPECT_EQ(find_op("Custom"), &kCustom);
  EXPECT_THAT(error_of([] { register_op(kAdd); }), HasSubstr("'Add' is already registered"));
}

}  // namespace
}  // namespace ridgeline::testing
