// What ONNX's node tests leave open in the operators that have only plain code: ties, repeats,
// empty operands, infinities and bad indices.
#include <cmath>
#include <numbers>

#include "ops/elementwise.h"
#include "ops/entropy.h"
#include "ops/harness.h"
#include "ops/recode.h"
#include "ops/reduce.h"
#include "ops/sample.h"
#include "ops/scatter.h"
#include "ops/transforms.h"

namespace ridgeline::testing {
namespace {

using ::testing::HasSubstr;

Tensor row_of(const std::vector<double>& values) { return floats({std::ssize(values)}, values); }

TEST(Scatters, ApplyRepeatedUpdatesInOrder) {
  const auto by = [](const char* reduction) {
    return Attributes{{"axis", int64_t{0}}, {"reduction", std::string(reduction)}};
  };
  const Tensor data = row_of({2, 2, 2});
  const std::vector<Tensor> thrice{data, integers({0, -3, 2}), row_of({3, 7, kNaN})};
  const Tensor none = integers({});
  expect_examples({
      {ops::kScatterElements, thrice, row_of({7, 2, kNaN}), by("none")},
      {ops::kScatterElements, thrice, row_of({12, 2, kNaN}), by("add")},
      {ops::kScatterElements, thrice, row_of({42, 2, kNaN}), by("mul")},
      {ops::kScatterElements, thrice, row_of({2, 2, kNaN}), by("min")},
      {ops::kScatterElements, thrice, row_of({4, 2, kNaN}), by("mean")},
      {ops::kScatterElements, {data, none, row_of({})}, data, by("none")},
      {ops::kScatterElements,
       {integers({-1}), integers({0}), integers({-2})},
       integers({-2}),
       by("mean")},
      {ops::kScatterElements,
       {integers({kGreatest}), integers({0}), integers({1})},
       integers({kLeast}),
       by("add")},
      {ops::kScatterND,
       {counting({2, 2}), integers({-1, 1}).reshaped({2, 1}), floats({2, 2}, {9, 0, 1, 8})},
       floats({2, 2}, {0, 1, 9, 8}),
       by("max")},
      {ops::kScatterND, {data, none.reshaped({1, 0}), counting({1, 3})}, counting({3}), by("none")},
  });
  for (const int64_t index : {int64_t{3}, int64_t{-4}, kLeast}) {
    const Tensor place = integers({index});
    EXPECT_THAT(
        error_of([&] { run(ops::kScatterElements, {data, place, row_of({1})}, by("none")); }),
        HasSubstr("out of range"));
    EXPECT_THAT(error_of([&] { run(ops::kScatterND, {data, place, floats({}, {1})}, by("none")); }),
                HasSubstr("out of range"));
  }
}

TEST(TopIndices, PutNanAndTheEarliestFirst) {
  const auto top = [](int64_t count, int64_t largest) {
    return Attributes{{"axis", int64_t{0}}, {"count", Shape{count}}, {"largest", largest}};
  };
  const Tensor x = row_of({0.0, kInf, kNaN, -0.0, kInf});
  expect_examples({
      {ops::kTopIndices, {x}, integers({2, 1, 4, 0, 3}), top(5, 1)},
      {ops::kTopIndices, {x}, integers({0, 3, 1, 4, 2}), top(5, 0)},
      {ops::kTopIndices, {x}, integers({}), top(0, 1)},
      {ops::kTopIndices, {integers({kGreatest - 1, kGreatest})}, integers({1}), top(1, 1)},
  });
  EXPECT_NE(error_of([&] { run(ops::kTopIndices, {x}, top(6, 1)); }), "");
}

TEST(RunningTotals, StartFromTheIdentityAndDoNotOverflow) {
  const auto from = [](int64_t exclusive, int64_t reverse) {
    return Attributes{{"axis", int64_t{0}}, {"exclusive", exclusive}, {"reverse", reverse}};
  };
  const double twice = std::numbers::ln2;
  expect_examples(
      {
          {ops::kCumProd, {row_of({2, 0, 5})}, row_of({0, 5, 1}), from(1, 1)},
          {ops::kCumProd, {row_of({0, kInf})}, row_of({0, kNaN}), from(0, 0)},
          {ops::kCumProd, {integers({kGreatest, 2})}, integers({kGreatest, -2}), from(0, 0)},
          {ops::kLogCumSumExp, {row_of({1000, 1000})}, row_of({1000, 1000 + twice}), from(0, 0)},
          {ops::kLogCumSumExp, {row_of({-kInf, -kInf, 3})}, row_of({-kInf, -kInf, 3}), from(0, 0)},
          {ops::kLogCumSumExp, {row_of({kInf, kInf, 3})}, row_of({-kInf, kInf, kInf}), from(1, 0)},
      },
      1e-7);
}

TEST(Transforms, TakeTheSmallestAndSingularCases) {
  const double root = std::numbers::sqrt3 / 2;
  expect_examples(
      {
          {ops::kFourier, {floats({1, 2}, {3, 4})}, floats({1, 2}, {3, 4})},
          {ops::kFourier,
           {floats({3, 2}, {0, 1, 1, 0, 0, 0})},
           floats({3, 2}, {1, 1, -0.5, 1 - root, -0.5, 1 + root})},
          {ops::kDeterminant, {floats({2, 2}, {0, 2, 3, 0})}, floats({}, {-6})},
          {ops::kDeterminant, {floats({2, 2, 2}, {1, 2, 2, 4, 0, 1, 0, 1})}, row_of({0, 0})},
          {ops::kDeterminant, {floats({2, 2}, {0, 1, kNaN, 1})}, floats({}, {kNaN})},
          {ops::kDeterminant, {floats({2, 0, 0}, {})}, row_of({1, 1})},
      },
      1e-6);
}

TEST(Sampling, StaysInsideTheImageWhereverThePointsAre) {
  const auto outside = [](const char* mode, const char* padding) {
    return Attributes{{"mode", std::string(mode)},
                      {"padding", std::string(padding)},
                      {"align_corners", int64_t{1}}};
  };
  const auto at = [](const std::vector<double>& points) {
    return std::vector{floats({1, 1, 3}, {2, 4, 8}), floats({1, std::ssize(points), 1}, points)};
  };
  const auto line = [](const std::vector<double>& values) {
    return floats({1, 1, std::ssize(values)}, values);
  };
  expect_examples({
      {ops::kSample, at({-0.5, 2.5, 1e30, -1e30}), line({1, 4, 0, 0}), outside("linear", "zeros")},
      {ops::kSample, at({-1e30, 1e30, 0.5}), line({2, 8, 3}), outside("linear", "border")},
      {ops::kSample, at({-1, 3, 4, 6}), line({4, 4, 2, 8}), outside("linear", "reflection")},
      {ops::kSample, at({0.5, 1.5}), line({2, 8}), outside("nearest", "zeros")},
  });
  const Attributes bins{
      {"size", Sizes{1, 1}}, {"mode", std::string("whole")}, {"samples", int64_t{0}}};
  const Tensor image = counting({1, 1, 2, 2});
  const Tensor boxes = floats({2, 4}, {-1e9, -1e9, 1e9, 1e9, 50, 50, 60, 60});
  expect_examples(
      {{ops::kRegionPool, {image, boxes, integers({0, 0})}, floats({2, 1, 1, 1}, {3, 0}), bins}});
  EXPECT_THAT(error_of([&] { run(ops::kRegionPool, {image, boxes, integers({0, 1})}, bins); }),
              HasSubstr("out of range"));
}

TEST(Recoding, KeepsBitsAndSaturatesOnlyIfAsked) {
  const auto to_fp8 = [](int64_t saturate) {
    return Attributes{
        {"to", DType::kFloat8E4M3FN}, {"saturate", saturate}, {"direction", int64_t{2}}};
  };
  const Tensor x = row_of({17, 19, 1e9, -kInf});
  EXPECT_EQ(to_doubles(run(ops::kNarrowCast, {x}, to_fp8(1))),
            (std::vector<double>{16, 20, 448, -448}));
  EXPECT_TRUE(std::isnan(to_doubles(run(ops::kNarrowCast, {x}, to_fp8(0)))[2]));
  const Tensor bits =
      integers({0x7f800001, INT32_MIN}, DType::kInt32);  // A signalling NaN, and -0.
  const Tensor as_floats = run(ops::kBitCast, {bits}, {{"to", DType::kFloat32}});
  expect_examples({{ops::kBitCast, {as_floats}, bits, {{"to", DType::kInt32}}}});
  EXPECT_NE(error_of([&] { run(ops::kBitCast, {bits}, {{"to", DType::kInt64}}); }), "");
}

TEST(FloatFunctions, KeepTheirLimits) {
  const Tensor x = row_of({-kInf, -0.25, 0x1p40, kNaN});
  expect_examples({
      {ops::kFloor, {x}, row_of({-kInf, -1, 0x1p40, kNaN})},
      {ops::kCeil, {x}, row_of({-kInf, -0.0, 0x1p40, kNaN})},
      {ops::kSqrt, {x}, row_of({kNaN, kNaN, 0x1p20, kNaN})},
      {ops::kErf, {row_of({-kInf, 0, 30})}, row_of({-1, 0, 1})},
  });
}

TEST(Entropy, IsNewUnlessRepeated) {
  const auto draws = [] {
    const auto draw = [] {
      return to_integers(run(ops::kEntropy, {}, {{"node", std::string("a")}}));
    };
    return std::vector{draw(), draw()};
  };
  const auto repeated = [&] {
    const ops::RepeatedEntropy scope;
    return draws();
  };
  EXPECT_EQ(repeated(), repeated());
  EXPECT_NE(repeated()[0], repeated()[1]);
  EXPECT_NE(draws(), draws());
}

}  // namespace
}  // namespace ridgeline::testing
