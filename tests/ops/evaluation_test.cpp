// The reference evaluations of the operators that are not elementwise.
#include <cfloat>
#include <cmath>

#include "ops/composite.h"
#include "ops/harness.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/sources.h"
#include "ops/window.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using enum DType;

Attributes axis(int64_t value) { return {{"axis", value}}; }

Attributes with(Attributes attributes, std::string name, int64_t value) {
  attributes.set(std::move(name), value);
  return attributes;
}

Tensor indices(Sizes shape, const Sizes& values) {
  return integers(values).reshaped(std::move(shape));
}

TEST(Movement, Examples) {
  const Tensor x = counting({2, 3});
  const auto part = [](Shape starts, Shape sizes, Sizes steps) {
    return Attributes{{"starts", starts}, {"sizes", sizes}, {"steps", steps}};
  };
  expect_examples({
      {kReshape, {x}, counting({3, 2}), {{"shape", Shape{3, 2}}}},
      {kTranspose, {x}, floats({3, 2}, {0, 3, 1, 4, 2, 5}), {{"perm", Sizes{1, 0}}}},
      {kBroadcast, {counting({2, 1})}, floats({2, 2}, {0, 0, 1, 1}), {{"shape", Shape{2, 2}}}},
      {kSlice, {x}, floats({2, 2}, {5, 3, 2, 0}), part({1, 2}, {2, 2}, {-1, -2})},
      {kSlice, {x}, floats({1, 2}, {4, 5}), part({1, 1}, {1, 2}, {kGreatest, 1})},
      {kSlice, {x}, counting({0, 3}), part({2, 0}, {0, 3}, {1, 1})},
      {kConcat,
       {x, counting({2, 0}), counting({2, 1})},
       floats({2, 4}, {0, 1, 2, 0, 3, 4, 5, 1}),
       axis(1)},
      {kIota, {}, integers({5, 3, 1}), {{"range", Shape{5, -2, 3}}}},
      {kDims, {}, integers({4, 2}), {{"values", Shape{4, 2}}, {"shape", Sizes{2}}}},
  });
}

TEST(Pad, RepeatsAsOftenAsItTakes) {
  const auto pads = [](std::string mode, Shape before, Shape after) {
    return Attributes{{"mode", mode}, {"before", before}, {"after", after}};
  };
  const Tensor nine = floats({}, {9});
  const std::vector<Tensor> line{counting({3}), nine};
  expect_examples({
      {kPad, line, floats({6}, {9, 0, 1, 2, 9, 9}), pads("constant", {1}, {2})},
      {kPad, line, floats({6}, {0, 0, 1, 2, 2, 2}), pads("edge", {1}, {2})},
      {kPad, line, floats({9}, {2, 0, 1, 2, 0, 1, 2, 0, 1}), pads("wrap", {4}, {2})},
      {kPad, line, floats({9}, {1, 0, 1, 2, 1, 0, 1, 2, 1}), pads("reflect", {5}, {1})},
      {kPad, {counting({1}), nine}, floats({3}, {0}), pads("reflect", {1}, {1})},
      {kPad, {counting({0}), nine}, floats({2}, {9}), pads("constant", {1}, {1})},
      {kPad,
       {counting({2, 2}), nine},
       floats({3, 3}, {2, 3, 2, 0, 1, 0, 2, 3, 2}),
       pads("reflect", {1, 0}, {0, 1})},
  });
}

TEST(Indexing, PicksAndChecksIndices) {
  const Tensor x = counting({2, 3});
  const Attributes unbatched{{"batch_dims", 0}};
  expect_examples({
      {kGather, {x, integers({-1, 0}, kInt32)}, floats({2, 2}, {2, 0, 5, 3}), axis(1)},
      {kGather, {x, indices({}, {1})}, floats({3}, {3, 4, 5}), axis(0)},
      {kGatherElements, {x, indices({2, 2}, {1, 0, 0, -1})}, floats({2, 2}, {3, 1, 0, 4}), axis(0)},
      {kGatherElements, {x, indices({2, 1}, {2, 1})}, floats({2, 1}, {2, 4}), axis(1)},
      {kGatherND, {x, indices({2, 2}, {1, -1, 0, 1})}, floats({2}, {5, 1}), unbatched},
      {kGatherND, {x, indices({1}, {1})}, floats({3}, {3, 4, 5}), unbatched},
      {kGatherND, {x, indices({2, 1}, {2, 0})}, floats({2}, {2, 3}), {{"batch_dims", 1}}},
  });
  for (const int64_t bad : {int64_t{2}, int64_t{-3}, kLeast}) {
    const std::vector<Tensor> inputs{x, indices({1, 1}, {bad})};
    EXPECT_THROW(run(kGather, inputs, axis(0)), InputError);
    EXPECT_THROW(run(kGatherElements, inputs, axis(0)), InputError);
    EXPECT_THROW(run(kGatherND, inputs, unbatched), InputError);
  }
}

TEST(Reduce, Examples) {
  const Attributes first{{"axes", Sizes{0}}};
  const Tensor none = counting({0});
  const Tensor ties = floats({2, 3}, {1, 5, 5, kNaN, 2, kNaN});
  const auto scan = [](int64_t exclusive, int64_t reverse) {
    return with(with(axis(0), "exclusive", exclusive), "reverse", reverse);
  };
  expect_examples({
      {kReduceSum, {counting({2, 2, 2})}, floats({1, 2, 1}, {10, 18}), {{"axes", Sizes{0, 2}}}},
      {kReduceSum, {floats({3}, {1e8, 1, -1e8})}, floats({1}, {1}), first},
      {kReduceSum, {integers({kGreatest, 2})}, integers({kLeast + 1}), first},
      {kReduceMean, {counting({2, 3})}, floats({1, 3}, {1.5, 2.5, 3.5}), first},
      {kReduceMean, {integers({-100, -101}, kInt8)}, integers({-100}, kInt8), first},
      {kReduceProd, {integers({-3, 5})}, integers({-15}), first},
      {kReduceMax, {ties}, floats({1, 3}, {kNaN, 5, kNaN}), first},
      {kReduceMin, {ties}, floats({2, 1}, {1, kNaN}), {{"axes", Sizes{1}}}},
      {kReduceMax, {integers({-1, 1}, kUint64)}, integers({-1}, kUint64), first},
      {kReduceSum, {none}, floats({1}, {0}), first},
      {kReduceProd, {none}, floats({1}, {1}), first},
      {kReduceMean, {none}, floats({1}, {kNaN}), first},
      {kReduceMean, {integers({})}, integers({0}), first},
      {kReduceMax, {none}, floats({1}, {-kInf}), first},
      {kReduceMin, {integers({}, kInt8)}, integers({127}, kInt8), first},
      {kReduceMax, {integers({}, kBool)}, integers({0}, kBool), first},
      {kArgMax, {ties}, indices({2, 1}, {1, 0}), with(axis(1), "last", 0)},
      {kArgMax, {ties}, indices({2, 1}, {2, 2}), with(axis(1), "last", 1)},
      {kArgMin, {ties}, indices({1, 3}, {1, 1, 1}), with(axis(0), "last", 0)},
      {kCumSum, {counting({3, 2})}, floats({3, 2}, {0, 1, 2, 4, 6, 9}), scan(0, 0)},
      {kCumSum, {integers({1, 2, 3})}, integers({5, 3, 0}), scan(1, 1)},
  });
}

TEST(MatMul, Examples) {
  expect_examples({
      {kMatMul, {counting({4, 0}), counting({0, 4})}, floats({4, 4}, {0})},
      {kMatMul,
       {counting({2, 1, 1, 2}), counting({3, 2, 1})},
       floats({2, 3, 1, 1}, {1, 3, 5, 3, 13, 23})},
      {kMatMul,
       {indices({1, 2}, {int64_t{1} << 60, -1}), indices({2, 1}, {4, 3})},
       indices({1, 1}, {(int64_t{1} << 62) - 3})},
  });
}

TEST(MatMul, IsTheRoundedSumInDoubleAtEveryPosition) {
  for (const int64_t columns : {1, 15, 16, 17, 35}) {
    const Tensor a = random_floats({2, 3, 7}, 1);
    const Tensor b = random_floats({7, columns}, 2);
    std::vector<double> sums(6 * columns);
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      for (int64_t k = 0; k < 7; ++k) {
        sums[i] += double{a.values<float>()[i / columns * 7 + k]} *
                   b.values<float>()[k * columns + i % columns];
      }
    }
    EXPECT_TRUE(has_same_bits(run(kMatMul, {a, b}), floats({2, 3, columns}, sums)));
  }
}

// Straight from the definition, for two spatial axes.
double convolve_at(const Tensor& x, const Tensor& w, const Window& window, int64_t groups,
                   const Sizes& at) {
  const int64_t depth = w.shape()[1];
  const int64_t taps = window.size[0] * window.size[1];
  const Sizes strides = row_major_strides(x.shape());
  double sum = 0;
  for (int64_t k = 0; k < depth * taps; ++k) {
    const Sizes tap{k % taps / window.size[1], k % window.size[1]};
    const int64_t channel = at[1] / (w.shape()[0] / groups) * depth + k / taps;
    int64_t offset = at[0] * strides[0] + channel * strides[1];
    bool inside = true;
    for (size_t i = 0; i < 2; ++i) {
      const int64_t position = at[i + 2] * window.strides[i] + tap[i] * window.dilations[i] -
                               window.pads_before[i].constant();
      inside = inside && position >= 0 && position < x.shape()[i + 2];
      offset += position * strides[i + 2];
    }
    if (!inside) continue;
    sum += double{x.values<float>()[offset]} * w.values<float>()[at[1] * depth * taps + k];
  }
  return sum;
}

TEST(Conv, MatchesItsDefinition) {
  struct Case {
    Sizes x;
    int64_t filters;
    int64_t groups;
    Window window;
    Sizes out;
  };
  const std::vector<Case> cases{
      {{2, 3, 6, 7}, 4, 1, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, {2, 4, 6, 7}},
      {{1, 4, 9, 8}, 6, 2, {{2, 3}, {2, 3}, {3, 1}, {0, 4}, {2, 0}}, {1, 6, 4, 4}},
      {{2, 3, 5, 5}, 3, 3, {{3, 3}, {2, 2}, {1, 1}, {0, 0}, {1, 1}}, {2, 3, 2, 2}},
      {{1, 0, 2, 2}, 2, 1, {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}, {1, 2, 2, 2}},
      // Its patches fill more than one block.
      {{1, 300, 20, 20}, 1, 1, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, {1, 1, 20, 20}},
  };
  for (const auto& [shape, filters, groups, window, out] : cases) {
    const Tensor x = random_floats(shape, 1);
    const Tensor w = random_floats({filters, shape[1] / groups, window.size[0], window.size[1]}, 2);
    std::vector<double> sums(element_count(out));
    const Sizes steps = row_major_strides(out);
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      sums[i] =
          convolve_at(x, w, window, groups,
                      {i / steps[0], i / steps[1] % out[1], i / steps[2] % out[2], i % out[3]});
    }
    EXPECT_TRUE(has_same_bits(run(kConv, {x, w}, with(window.to_attributes(), "groups", groups)),
                              floats(out, sums)));
  }
}

TEST(Pool, Examples) {
  const auto line = [](const std::vector<double>& values) {
    return floats({1, 1, std::ssize(values)}, values);
  };
  const auto window = [](int64_t size, int64_t before, int64_t after, bool ceil_mode) {
    return Window{{size}, {2}, {1}, {before}, {after}, ceil_mode}.to_attributes();
  };
  const Attributes square = Window{{2, 2}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}.to_attributes();
  const Tensor image = floats({1, 2, 2, 3}, {0, 7, 0, 7, 0, 9, 1, 1, 1, 1, 1, 1});
  const Tensor four = line({1, 2, 3, 4});
  expect_examples({
      {kMaxPool, {line({-1, kNaN, 5, -4})}, line({-1, kNaN, -4}), window(2, 1, 1, false)},
      {kMaxPool, {line({1, 2, 3})}, line({2, 3}), window(2, 0, 0, true)},
      {kMaxPool, {line({1, 2})}, line({1}), window(1, 0, 0, true)},
      {kMaxPool, {line({1})}, line({-kInf, 1}), window(1, 2, 0, false)},
      {kMaxPoolIndices,
       {image},
       indices({1, 2, 1, 2}, {1, 5, 6, 7}),
       with(square, "column_major", 0)},
      {kMaxPoolIndices,
       {image},
       indices({1, 2, 1, 2}, {2, 5, 6, 8}),
       with(square, "column_major", 1)},
      {kAveragePool, {four}, line({1.5, 3, 4}), with(window(3, 1, 1, true), "count_padding", 0)},
      {kAveragePool, {four}, line({1, 3, 2}), with(window(3, 1, 1, true), "count_padding", 1)},
  });
}

TEST(Composite, SoftmaxAndNorms) {
  const Tensor scale = floats({2}, {1, 2});
  expect_examples(
      {
          {kSoftmax,
           {floats({3, 2}, {1e30, 1e30, 0, std::log(3), -kInf, -kInf})},
           floats({3, 2}, {0.5, 0.5, 0.25, 0.75, kNaN, kNaN}),
           axis(1)},
          {kSoftmax, {floats({2, 1}, {-kInf, 3})}, floats({2, 1}, {0, 1}), axis(0)},
          {kLayerNorm,
           {floats({2, 2}, {1e6 - 3, 1e6 + 3, 5, 5}), scale, floats({2}, {10, 20})},
           floats({2, 2}, {9.4, 21.2, 10, 20}),
           {{"epsilon", 16.0}}},
          {kRmsNorm, {floats({2}, {1, 7}), scale}, floats({2}, {0.2, 2.8}), {{"epsilon", 0.0}}},
      },
      1e-7);
}

Attributes attention(int64_t causal, int64_t nan_to_zero) {
  return {{"scale", 0.5}, {"causal", causal}, {"nan_to_zero", nan_to_zero}};
}

TEST(Attention, MasksKeepTheirMeaning) {
  const auto column = [](const std::vector<double>& values) {
    return floats({1, 1, std::ssize(values), 1}, values);
  };
  const auto masked = [&](double first, double second) {
    return std::vector{column({0}), column({0, 0}), column({1, 3}),
                       floats({1, 1, 1, 2}, {first, second})};
  };
  const Attributes plain = attention(0, 0);
  expect_examples(
      {
          {kAttention, {column({2}), column({0, std::log(3)}), column({0, 4})}, column({3}), plain},
          {kAttention, masked(-1e4, 0), column({3}), plain},
          {kAttention, masked(-FLT_MAX, -FLT_MAX), column({2}), plain},
          {kAttention, masked(-kInf, -kInf), column({kNaN}), plain},
          {kAttention, masked(-kInf, -kInf), column({0}), attention(0, 1)},
          {kAttention, {column({0}), column({}), column({})}, column({0}), plain},
          {kAttention,
           {column({0, 0}), column({0, 0, 0}), column({1, 3, 8})},
           column({2, 4}),
           attention(1, 0)},
          {kAttention, {column({0, 0}), column({0}), column({5})}, column({0, 5}), attention(1, 1)},
      },
      1e-7);
}

TEST(Attention, GroupedHeadsEqualRepeatedOnes) {
  const Tensor q = random_floats({2, 6, 3, 4}, 1);
  const Tensor k = random_floats({2, 2, 5, 4}, 2);
  const Tensor v = random_floats({2, 2, 5, 7}, 3);
  const Tensor mask = random_floats({1, 6, 3, 5}, 4);
  const auto repeated = [](const Tensor& x) {
    return run(kGather, {x, integers({0, 0, 0, 1, 1, 1})}, axis(1));
  };
  EXPECT_TRUE(has_same_bits(run(kAttention, {q, k, v, mask}, attention(1, 0)),
                            run(kAttention, {q, repeated(k), repeated(v), mask}, attention(1, 0))));
}

}  // namespace
}  // namespace ridgeline::testing
