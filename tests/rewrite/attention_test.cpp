#include <limits>

#include "rewrite/harness.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using ::testing::HasSubstr;
using ::testing::Not;

using Step = std::function<Value*(Draft&, Value*)>;

Value* unchanged(Draft& /*s*/, Value* x) { return x; }

Step scaled(const Op& op, double by) {
  return [&op, by](Draft& s, Value* x) { return s.with(op, x, by); };
}

// MatMul, Softmax, MatMul, with a step of choice at each place between them.
struct Attention {
  Shape queries{batch(), 4, length(), 3};
  Shape keys = queries;
  Step on_queries = unchanged;
  Step on_keys_and_values = unchanged;
  Step on_transposed = unchanged;
  Step on_scores = unchanged;
  int from_last_axis = 0;
  Step on_weights = unchanged;

  Value* operator()(Draft& s) const {
    Value* q = on_queries(s, s.input(queries));
    Value* k = on_keys_and_values(s, s.input(keys));
    Value* v = on_keys_and_values(s, s.input(keys));
    Sizes perm{0, 1, 2, 3};
    perm.resize(k->rank());
    std::iter_swap(perm.end() - 1, perm.end() - 2);
    Value* scores = on_scores(s, s.op(kMatMul, {q, on_transposed(s, s.transpose(k, perm))}));
    const int64_t axis = scores->rank() - 1 - from_last_axis;
    return s.op(kMatMul, {on_weights(s, s.op(kSoftmax, {scores}, {{"axis", axis}})), v});
  }
};

Step nan_to(double value) {
  return [=](Draft& s, Value* x) { return s.op(kWhere, {s.op(kIsNaN, {x}), s.number(value), x}); };
}

// Hides the keys more than `ahead` after a query, by selection or by an added mask.
Step hide_later(int ahead, double hidden, bool added = false) {
  return [=](Draft& s, Value* scores) {
    Value* last = s.with(kAdd, s.range({scores->shape()[2], 1}), ahead);
    Value* later = s.op(kLess, {last, s.range({scores->shape()[3]})});
    later = s.reshape(later, {1, 1, scores->shape()[2], scores->shape()[3]});
    Value* chosen = s.op(kWhere, {later, s.number(hidden), added ? s.number(0) : scores});
    return added ? s.op(kAdd, {scores, chosen}) : chosen;
  };
}

Step masked_fill(double value) {
  return [=](Draft& s, Value* scores) {
    return s.op(kWhere,
                {s.input({batch(), 1, 1, length()}, DType::kBool), s.number(value), scores});
  };
}

Value* add_bias(Draft& s, Value* scores) {
  return s.op(kAdd, {s.input({1, 4, length(), length()}), scores});
}

Step in_turn(const std::vector<Step>& steps) {
  return [=](Draft& s, Value* x) {
    for (const Step& step : steps) x = step(s, x);
    return x;
  };
}

Step repeat_heads(int axis) {
  return [=](Draft& s, Value* x) {
    Shape split = x->shape();
    split.insert(split.begin() + axis, 1);
    Value* repeated = s.expand(s.reshape(x, split), {batch(), 2, 2, length(), 3});
    return s.reshape(repeated, {batch(), 4, length(), 3});
  };
}

TEST(Attention, MatchesEverySpelling) {
  const Shape two_heads{batch(), 2, length(), 3};
  expect_outlines({
      {"plain", "Attention", Attention{}},
      {"scaled operands", "Attention",
       Attention{.on_queries = scaled(kMul, 0.5), .on_transposed = scaled(kDiv, 3)}},
      {"scaled scores", "Attention", Attention{.on_scores = scaled(kDiv, 8)}},
      {"negative scale", "{Mul} Attention", Attention{.on_queries = scaled(kMul, -1)}},
      {"nan to zero", "Attention", Attention{.on_weights = nan_to(0)}},
      {"rank 3", "Reshape Reshape Reshape Attention Reshape",
       Attention{.queries = {batch(), length(), 3}}},
      {"one key head", "Attention", Attention{.keys = {batch(), 1, 7, 3}}},
      {"shared keys", "Broadcast Broadcast Attention", Attention{.keys = {1, 4, 7, 3}}},
      {"grouped heads", "Attention",
       Attention{.keys = two_heads, .on_keys_and_values = repeat_heads(2)}},
      {"tiled heads", "Reshape Broadcast Reshape Reshape Broadcast Reshape Attention",
       Attention{.keys = two_heads, .on_keys_and_values = repeat_heads(1)}},
  });
}

TEST(Attention, KeepsAPaddingMaskSmall) {
  const Graph graph = checked_rewrite(Attention{
      .on_scores =
          [](Draft& s, Value* scores) {
            Value* keep = s.input({batch(), 1, 1, length()}, DType::kBool);
            keep = s.expand(keep, {batch(), 1, length(), length()});
            return s.op(kAdd, {s.op(kWhere, {keep, s.number(0), s.number(-kInfinity)}), scores});
          },
      .on_weights = nan_to(0)});
  ASSERT_EQ(outline(graph), "{Where} Attention");
  EXPECT_EQ(find_node(graph, kAttention).inputs[3]->shape(), (Shape{batch(), 1, 1, length()}));
}

TEST(Attention, DropsAMaskOfZeros) {
  const Graph graph = checked_rewrite(Attention{.on_scores = [](Draft& s, Value* scores) {
    Value* keep = s.expand(s.scalar(DType::kBool, 1), {batch(), 1, length(), length()});
    return s.op(kAdd, {scores, s.op(kWhere, {keep, s.number(0), s.number(-1e4)})});
  }});
  EXPECT_EQ(find_node(graph, kAttention).inputs.size(), 3);
}

TEST(Attention, IsCausalOnlyWhereThatIsExact) {
  const auto causal = [](const Attention& attention) {
    return find_node(checked_rewrite(attention), kAttention).attributes.integer("causal");
  };
  EXPECT_EQ(causal({.on_scores = hide_later(0, -kInfinity)}), 1);
  EXPECT_EQ(
      causal(
          {.queries = {1, 2, 3, 3}, .keys = {1, 2, 5, 3}, .on_scores = hide_later(2, -kInfinity)}),
      1);
  EXPECT_EQ(causal({.on_scores = hide_later(0, -kInfinity, true)}), 0);
  EXPECT_EQ(causal({.on_scores = hide_later(1, -kInfinity)}), 0);
  EXPECT_EQ(causal({.on_scores = hide_later(0, -1e4)}), 0);
  EXPECT_EQ(causal({.on_scores = in_turn({hide_later(0, -kInfinity), add_bias})}), 0);
  EXPECT_EQ(
      causal(
          {.queries = {1, 2, 3, 3}, .keys = {1, 2, 5, 3}, .on_scores = hide_later(0, -kInfinity)}),
      0);
}

TEST(Attention, TakesSelectionsAndAddedMasksInOrder) {
  expect_outlines({
      {"masked fill", "{Not} Attention", Attention{.on_scores = masked_fill(-1e4)}},
      {"a fill that still weighs", "{Not} Attention", Attention{.on_scores = masked_fill(0.5)}},
      {"two added", "Attention", Attention{.on_scores = in_turn({add_bias, add_bias})}},
      {"all three", "{Not} Attention",
       Attention{.on_scores = in_turn({scaled(kDiv, 8), add_bias, masked_fill(-2), add_bias})}},
  });
}

TEST(Attention, LeavesLookAlikes) {
  const Step shown = [](Draft& s, Value* x) {
    s.output(x);
    return x;
  };
  const Step wider_mask = [](Draft& s, Value* scores) {
    return s.op(kAdd, {scores, s.input({2, 1, 3})});
  };
  for (const Attention& miss : {
           Attention{.from_last_axis = 1},
           Attention{.on_scores = shown},
           Attention{.on_weights = shown},
           Attention{.on_weights = nan_to(1)},
           Attention{.on_scores = in_turn({masked_fill(-1e4), masked_fill(-3)})},
           Attention{.on_scores = in_turn({add_bias, shown, add_bias})},
           Attention{.on_scores = in_turn({add_bias, add_bias, add_bias, add_bias})},
           Attention{.queries = {3, 3}, .on_scores = wider_mask},
       }) {
    EXPECT_THAT(outline(checked_rewrite(miss)), Not(HasSubstr("Attention")));
  }
}

}  // namespace
}  // namespace ridgeline::testing
