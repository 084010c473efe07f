#include <random>

#include "graph/verify.h"
#include "rewrite/harness.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

TEST(Groups, FollowShapesAndDependencies) {
  expect_outlines({
      {"mixed types", "{Cast Less Where}",
       [](Draft& s) {
         Value* x = s.input({batch(), 3});
         Value* y = s.cast(s.input({batch(), 3}, DType::kInt64), DType::kFloat32);
         return s.op(kWhere, {s.op(kLess, {x, y}), x, s.input({3})});
       }},
      {"smaller producer", "{Exp} {Add}",
       [](Draft& s) { return s.op(kAdd, {s.input({2, 3}), s.op(kExp, {s.input({3})})}); }},
      {"no cycle", "{Exp} ReduceSum {Sub}",
       [](Draft& s) {
         Value* y = s.op(kExp, {s.input({2, 3})});
         return s.op(kSub, {y, s.reduce(kReduceSum, y, 1)});
       }},
      {"a reader in between", "{Exp Neg} ReduceSum",
       [](Draft& s) {
         Value* y = s.op(kExp, {s.input({2, 3})});
         s.output(s.reduce(kReduceSum, y, 1));
         return s.op(kNeg, {y});
       }},
      {"a literal sets the rank", "{Add Mul}",
       [](Draft& s) { return s.with(kMul, s.op(kAdd, {s.input({3}), s.filled({1, 1}, 2)}), 3); }},
      {"empty", "{Exp Neg}", [](Draft& s) { return s.op(kNeg, {s.op(kExp, {s.input({0, 3})})}); }},
  });
}

TEST(Groups, StoreTheFinalValueAndThenWhatElseIsNeeded) {
  const Graph graph = checked_rewrite([](Draft& s) {
    Value* x = s.input({7});
    Value* scaled = s.with(kMul, x, 1.702);
    s.output(scaled);
    return s.op(kMul, {x, s.op(kSigmoid, {scaled})});
  });
  const Node& group = find_node(graph, kElementwise);
  EXPECT_EQ(group.attributes.program().to_string(),
            "r1 = 1.702; r2 = Mul(r0, r1); r3 = Sigmoid(r2); r4 = Mul(r0, r3); return r4, r2");
  EXPECT_THAT(group.origins, ::testing::ElementsAre("Mul0", "Sigmoid1", "Mul2"));
}

TEST(Groups, AgreeWithTheReferenceOnRandomGraphs) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    checked_rewrite([&](Draft& s) {
      std::mt19937 random(seed);
      std::vector<Value*> values{s.input({3, 3}), s.input({3}), s.input({3, 1}), s.number(2)};
      const auto pick = [&] { return values.end()[-1 - static_cast<int>(random() % 4)]; };
      for (int i = 0; i < 24; ++i) {
        const std::array binary{&kAdd, &kSub, &kMin, &kMax};
        Value* x = pick();
        const bool reduces = random() % 5 == 0 && x->rank() > 0;
        values.push_back(reduces ? s.reduce(kReduceMax, x, 0)
                                 : s.op(*binary[random() % binary.size()], {x, pick()}));
        if (random() % 5 == 0) s.output(values.back());
      }
      return values.back();
    });
  }
}

// Large enough that recursion would overflow the stack, and a quadratic walk would not end soon.
constexpr int kManyNodes = 30'000;

// Rewrites the graph, and checks that each group is in bounds and each node still accounted for.
Graph rewritten_at_scale(const Draw& draw) {
  Graph graph = drawn(draw);
  const size_t nodes = graph.nodes().size();
  rewrite(graph);
  verify(graph);
  size_t origins = 0;
  for (const Node* node : graph.nodes()) {
    origins += node->origins.size();
    if (!node->is(kElementwise)) continue;
    EXPECT_LE(node->attributes.program().instructions.size(), 64);
    EXPECT_LE(node->inputs.size() + node->outputs.size(), 16);
  }
  EXPECT_EQ(origins, nodes);
  return graph;
}

TEST(LargeGraphs, Chains) {
  const Graph sines = rewritten_at_scale([](Draft& s) {
    Value* x = s.input({3});
    for (int i = 0; i < kManyNodes; ++i) x = s.op(kSin, {x});
    return x;
  });
  EXPECT_EQ(std::ssize(sines.nodes()), ceil_div(kManyNodes, 64));
  const Graph reshapes = rewritten_at_scale([](Draft& s) {
    Value* x = s.input({6});
    for (int i = 0; i < kManyNodes; ++i) x = s.reshape(x, i % 2 == 0 ? Shape{2, 3} : Shape{3, 2});
    return x;
  });
  EXPECT_EQ(outline(reshapes), "Reshape");
}

TEST(LargeGraphs, FanOutAndIn) {
  const Graph graph = rewritten_at_scale([](Draft& s) {
    Value* x = s.op(kExp, {s.input({3})});
    std::vector<Value*> parts;
    for (int i = 0; i < kManyNodes; ++i) {
      s.output(parts.emplace_back(s.op(kAdd, {s.number(i), x})));
    }
    return s.op(kConcat, parts, {{"axis", int64_t{0}}});
  });
  EXPECT_EQ(find_node(graph, kConcat).inputs.size(), kManyNodes);
}

}  // namespace
}  // namespace ridgeline::testing
