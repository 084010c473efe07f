// Each decomposition against plain loops, and each cost against a count by hand.
#include "ops/decoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/harness.h"
#include "ops/movement.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using ::testing::HasSubstr;

TEST(RotaryEmbedding, TurnsEachPairAndLeavesTheRest) {
  const Tensor x = floats({1, 5}, {1, 2, 3, 4, 5});
  const Tensor cos = floats({2}, {0, 0.6});
  const Tensor sin = floats({2}, {1, 0.8});
  expect_examples({{kRotaryEmbedding,
                    {x, cos, sin},
                    floats({1, 5}, {-3, -2, 1, 4, 5}),
                    {{"interleaved", int64_t{0}}}},
                   {kRotaryEmbedding,
                    {x, cos, sin},
                    floats({1, 5}, {-2, 1, -1.4, 4.8, 5}),
                    {{"interleaved", int64_t{1}}}}},
                  1e-6);
}

Attributes sight(const Dim& past, int64_t window, double softcap = 0) {
  return {{"past", Shape{past}}, {"window", window}, {"scale", 0.7}, {"softcap", softcap}};
}

// One sequence's worth of everything, attended to without a cache.
struct Sequence {
  static constexpr int64_t kBatch = 2, kLength = 9, kHeads = 4, kKeyHeads = 2, kDepth = 3;
  static constexpr int64_t kValueDepth = 5;

  Tensor attended(int64_t window, double softcap) const {
    const std::vector<double> qs = to_doubles(q), ks = to_doubles(k), vs = to_doubles(v);
    std::vector<double> out(kBatch * kLength * kHeads * kValueDepth);
    for (int64_t row = 0; row < kBatch * kLength * kHeads; ++row) {
      const int64_t token = row / kHeads;
      const int64_t seen = std::min(token % kLength + 1, window == 0 ? kLength : window);
      double total = 0;
      for (int64_t other = token - seen + 1; other <= token; ++other) {
        const int64_t key = other * kKeyHeads + row % kHeads / (kHeads / kKeyHeads);
        const double* query = &qs[row * kDepth];
        const double score =
            0.7 * std::inner_product(query, query + kDepth, &ks[key * kDepth], 0.0);
        const double weight = std::exp(softcap == 0 ? score : softcap * std::tanh(score / softcap));
        total += weight;
        for (int64_t i = 0; i < kValueDepth; ++i) {
          out[row * kValueDepth + i] += weight * vs[key * kValueDepth + i];
        }
      }
      for (int64_t i = 0; i < kValueDepth; ++i) out[row * kValueDepth + i] /= total;
    }
    return floats({kBatch, kLength, kHeads, kValueDepth}, out);
  }

  Tensor q = random_floats({kBatch, kLength, kHeads, kDepth}, 1);
  Tensor k = random_floats({kBatch, kLength, kKeyHeads, kDepth}, 2);
  Tensor v = random_floats({kBatch, kLength, kKeyHeads, kValueDepth}, 3);
};

Tensor tokens_of(const Tensor& x, int64_t start, int64_t count) {
  Shape sizes = to_shape(x.shape());
  sizes[1] = count;
  return run(kSlice, {x},
             {{"starts", Shape{0, start, 0, 0}}, {"sizes", sizes}, {"steps", Sizes(4, 1)}});
}

TEST(CachedAttention, GivesOneResultHoweverTheTokensArrive) {
  struct Case {
    int64_t window;
    int64_t slots;
    double softcap;
  };
  const Sequence all;
  for (const Case& each : {Case{0, 9, 0}, {0, 12, 0.5}, {3, 3, 0}, {3, 4, 0.5}, {1, 1, 0}}) {
    const Tensor expected = all.attended(each.window, each.softcap);
    for (const Sizes& chunks : {Sizes{9}, Sizes(9, 1), Sizes{2, 5, 1, 1}}) {
      // A slot that is read before it is written would spoil the result.
      Tensor keys = floats({2, 2, each.slots, Sequence::kDepth}, {kNaN});
      Tensor values = floats({2, 2, each.slots, Sequence::kValueDepth}, {kNaN});
      int64_t past = 0;
      for (const int64_t count : chunks) {
        const auto part = [&](const Tensor& x) { return tokens_of(x, past, count); };
        const std::vector<Tensor> results =
            run_all(kCachedAttention, {part(all.q), part(all.k), part(all.v), keys, values},
                    sight(past, each.window, each.softcap));
        EXPECT_TRUE(is_close(results[0], part(expected), 1e-6))
            << "window " << each.window << ", slots " << each.slots << ", past " << past;
        keys = results[1];
        values = results[2];
        past += count;
      }
    }
  }
}

TEST(CachedAttention, CostsWhatIsInSightAndWhatIsNew) {
  const Sizes q{2, 3, 4, 8};
  const Sizes fresh{2, 3, 2, 8};
  const Sizes cache{2, 2, 100, 8};
  const std::vector<Sizes> inputs{q, fresh, fresh, cache, cache};
  const std::vector<Sizes> outputs{q, cache, cache};
  const Op& op = kCachedAttention;
  EXPECT_EQ(op.flops({sight(10, 0), inputs, outputs}), 2 * 4 * (11 + 12 + 13) * (32 + 5));
  EXPECT_EQ(op.flops({sight(10, 12), inputs, outputs}), 2 * 4 * (11 + 12 + 12) * (32 + 5));
  EXPECT_EQ(op.flops({sight(0, 2, 50), inputs, outputs}), 2 * 4 * (1 + 2 + 2) * (32 + 8));
  EXPECT_EQ(op.elements_read({sight(10, 0), inputs, outputs}, 3), 2 * 2 * 10 * 8);
  EXPECT_EQ(op.elements_read({sight(10, 4), inputs, outputs}, 4), 2 * 2 * 3 * 8);
  EXPECT_EQ(op.elements_updated({sight(10, 0), inputs, outputs}, 1), 2 * 2 * 3 * 8);
}

Attributes routing(int64_t chosen, int64_t normalize, std::string activation = "Silu") {
  return {{"chosen", chosen}, {"normalize", normalize}, {"activation", std::move(activation)}};
}

TEST(MixtureOfExperts, SumsTheChosenExperts) {
  constexpr int64_t kRows = 6, kExperts = 5, kWidth = 4, kInner = 3, kChosen = 2;
  std::vector<double> logits = to_doubles(random_floats({kRows, kExperts}, 1));
  std::fill_n(logits.begin(), kExperts, 0.25);  // A tie.
  const std::vector<Tensor> inputs{
      random_floats({2, 3, kWidth}, 2), floats({2, 3, kExperts}, logits),
      random_floats({kExperts, kWidth, kInner}, 3), random_floats({kExperts, kWidth, kInner}, 4),
      random_floats({kExperts, kInner, kWidth}, 5)};
  const std::vector<double> x = to_doubles(inputs[0]), gate = to_doubles(inputs[2]),
                            up = to_doubles(inputs[3]), down = to_doubles(inputs[4]);
  for (const int64_t normalize : {0, 1}) {
    std::vector<double> out(kRows * kWidth);
    for (int64_t row = 0; row < kRows; ++row) {
      const auto weight = [&](int64_t expert) { return std::exp(logits[row * kExperts + expert]); };
      Sizes order{0, 1, 2, 3, 4};
      std::ranges::stable_sort(order, std::greater(), weight);
      double total = 0;
      for (int64_t i = 0; i < (normalize != 0 ? kChosen : kExperts); ++i) total += weight(order[i]);
      for (const int64_t expert : std::span(order).first(kChosen)) {
        for (int64_t i = 0; i < kInner; ++i) {
          double g = 0;
          double u = 0;
          for (int64_t j = 0; j < kWidth; ++j) {
            g += x[row * kWidth + j] * gate[(expert * kWidth + j) * kInner + i];
            u += x[row * kWidth + j] * up[(expert * kWidth + j) * kInner + i];
          }
          for (int64_t j = 0; j < kWidth; ++j) {
            out[row * kWidth + j] += weight(expert) / total * g / (1 + std::exp(-g)) * u *
                                     down[(expert * kInner + i) * kWidth + j];
          }
        }
      }
    }
    EXPECT_TRUE(is_close(run(kMixtureOfExperts, inputs, routing(kChosen, normalize)),
                         floats({2, 3, kWidth}, out), 1e-6));
  }
}

TEST(MixtureOfExperts, ReadsMoreExpertsForMoreRows) {
  const Attributes attributes = routing(2, 1);
  for (const auto& [rows, experts] : {std::pair{1, 2.0}, {2, 3.5}, {1000, 8.0}}) {
    const std::vector<Sizes> inputs{{rows, 4}, {rows, 8}, {8, 4, 5}, {8, 4, 5}, {8, 5, 4}};
    const ConcreteShapes shapes{attributes, inputs, std::span(inputs).first(1)};
    EXPECT_DOUBLE_EQ(kMixtureOfExperts.elements_read(shapes, 4), experts * 20);
    EXPECT_EQ(kMixtureOfExperts.flops(shapes), rows * 2 * 3 * 2 * 20);
  }
}

using DecoderRules = SymbolicTest;

TEST_F(DecoderRules, DecomposeWithSymbolicSizesAndNarrowTypes) {
  const auto half = [&](Shape shape) { return input(std::move(shape), DType::kBFloat16); };
  const Dim past = Dim::symbol("context") - s;
  Value* q = half({b, s, 4, 8});
  Value* k = half({b, s, 2, 8});
  Value* cache = half({b, 2, min(past + s, 16), 8});
  Value* angles = half({s, 1, 3});
  Value* stack = half({5, 8, 8});
  for (const Node* node :
       {builder.add_node(kRotaryEmbedding, {q, angles, angles}, {{"interleaved", int64_t{1}}}),
        builder.add_node(kCachedAttention, {q, k, k, cache, cache}, sight(past, 16, 50)),
        builder.add_node(kMixtureOfExperts, {q, half({b, s, 4, 5}), stack, stack, stack},
                         routing(2, 1))}) {
    const std::vector<Value*> parts = node->op->decompose(builder, node->inputs, node->attributes);
    EXPECT_TRUE(std::ranges::equal(parts, node->outputs, {}, &Value::type, &Value::type))
        << node->op->name;
  }
}

TEST_F(DecoderRules, SayWhatTheyExpected) {
  const auto refusal = [&](const Op& op, const std::vector<Value*>& inputs,
                           const Attributes& with) {
    return error_of([&] { builder.add(op, inputs, with); });
  };
  Value* q = input({1, 2, 4, 8});
  Value* cache = input({1, 4, 6, 8});
  Value* stack = input({8, 8, 8});
  EXPECT_THAT(refusal(kRotaryEmbedding, {q, input({5}), input({5})}, {}),
              HasSubstr("two of the 8 elements, but got 5"));
  EXPECT_THAT(refusal(kCachedAttention, {q, q, q, cache, cache}, sight(5, 0)),
              HasSubstr("it has 6 slots and needs 7"));
  EXPECT_THAT(refusal(kCachedAttention, {q, q, q, q, cache}, sight(0, 0)),
              HasSubstr("a key cache of shape [1, 4, 4, 8]"));
  EXPECT_THAT(refusal(kMixtureOfExperts, {q, q, stack, stack, stack}, routing(9, 0)),
              HasSubstr("1 to 8 chosen experts, but got 9"));
  EXPECT_THAT(refusal(kMixtureOfExperts, {q, q, stack, stack, stack}, routing(1, 0, "Add")),
              HasSubstr("activation, but got 'Add'"));
}

}  // namespace
}  // namespace ridgeline::testing
