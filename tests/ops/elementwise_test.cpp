#include "ops/elementwise.h"

#include "base/dtype.h"
#include "ops/composite.h"
#include "ops/harness.h"
#include "ops/movement.h"
#include "ops/registry.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using enum DType;

Tensor f32(const std::vector<double>& values) { return vector_of(kFloat32, values); }
Tensor i8(const Sizes& values) { return integers(values, kInt8); }
Tensor bools(const Sizes& values) { return integers(values, kBool); }

TEST(Elementwise, IntegersAreExactAndWrap) {
  const auto i64 = [](const Sizes& values) { return integers(values); };
  expect_examples({
      {kDiv,
       {i64({(int64_t{1} << 62) + 1, 8, -7, kLeast, 5}), i64({11, -3, 2, -1, 0})},
       i64({419244183493398900, -2, -3, kLeast, 0})},
      {kMod, {i64({7, -7, 7, kLeast, 5}), i64({3, 3, -3, -1, 0})}, i64({1, 2, -2, 0, 0})},
      {kFmod, {i64({7, -7, 7, kLeast, 5}), i64({3, 3, -3, -1, 0})}, i64({1, -1, 1, 0, 0})},
      {kPow,
       {i64({3, -2, 2, 2, -1, -1, 0, 0}), i64({39, 3, 64, -1, -3, kLeast, 0, -1})},
       i64({4052555153018976267, -8, 0, 0, -1, 1, 1, 0})},
      {kAdd, {i64({kGreatest}), i64({1})}, i64({kLeast})},
      {kSub, {i8({-128, 5}), i8({1})}, i8({127, 4})},
      {kMul, {integers({65535}, kUint16), integers({65535}, kUint16)}, integers({1}, kUint16)},
      {kDiv, {integers({254}, kUint8), integers({255}, kUint8)}, integers({0}, kUint8)},
      {kNeg, {i8({-128, 3})}, i8({-128, -3})},
      {kAbs, {i64({kLeast, -3, 3})}, i64({kLeast, 3, 3})},
      {kSign, {i8({-9, 0, 9})}, i8({-1, 0, 1})},
      {kShiftLeft, {i8({1}), i8({3, 7, 8, -1})}, i8({8, -128, 0, 0})},
      {kShiftRight, {i8({-64, -64, 64, 64}), i8({2, 8, 2, -1})}, i8({-16, -1, 16, 0})},
      {kShiftRight,
       {integers({-1}, kUint64), integers({63, 64}, kUint64)},
       integers({1, 0}, kUint64)},
      {kNot, {i8({0, 5})}, i8({-1, -6})},
      {kOr, {i8({12}), i8({10})}, i8({14})},
      {kLess, {i64({kGreatest - 1}), i64({kGreatest, kGreatest - 1})}, bools({1, 0})},
  });
}

TEST(Elementwise, FloatsAtTheirEdges) {
  expect_examples({
      {kMin, {f32({kNaN, 1, 2}), f32({1, kNaN, 3})}, f32({kNaN, kNaN, 2})},
      {kMax, {f32({kNaN, 1, 2}), f32({1, kNaN, 3})}, f32({kNaN, kNaN, 3})},
      {kRound, {f32({0.5, 1.5, 2.5, -2.5, 2.6})}, f32({0, 2, 2, -2, 3})},
      {kMod, {f32({5.5, -5.5, 5.5, 1}), f32({2, 2, -2, 0})}, f32({1.5, 0.5, -0.5, kNaN})},
      {kFmod, {f32({5.5, -5.5}), f32({2})}, f32({1.5, -1.5})},
      {kSign, {f32({kNaN, -kInf, 0})}, f32({kNaN, -1, 0})},
      {kSigmoid, {f32({-1000, 0, 1000})}, f32({0, 0.5, 1})},
      {kEqual, {f32({kNaN, -0.0}), f32({kNaN, 0})}, bools({0, 1})},
      {kLessOrEqual, {f32({kNaN, 1, 2}), f32({1})}, bools({0, 1, 0})},
      {kIsNaN, {f32({kNaN, kInf})}, bools({1, 0})},
      {kAdd,
       {vector_of(kFloat16, {2048, 2050, 65504}), vector_of(kFloat16, {1, 1, 16})},
       vector_of(kFloat16, {2048, 2052, kInf})},
  });
}

TEST(Elementwise, FunctionsUndoTheirInverses) {
  const Tensor x = random_tensor(kFloat64, {20}, 1, 0.1, 0.9);
  const std::vector<std::pair<const Op*, const Op*>> pairs{
      {&kSin, &kAsin},   {&kCos, &kAcos},   {&kTan, &kAtan}, {&kSinh, &kAsinh},
      {&kCosh, &kAcosh}, {&kTanh, &kAtanh}, {&kExp, &kLog}};
  for (const auto& [function, inverse] : pairs) {
    EXPECT_TRUE(is_close(run(*inverse, {run(*function, {x})}), x, 1e-14)) << function->name;
  }
}

TEST(Elementwise, ActivationsMatchTheirDecompositions) {
  const Tensor x = random_tensor(kFloat64, {50}, 2, -6, 6);
  for (const auto& [op, at_one] :
       {std::pair{&kGelu, 0.8413447461}, {&kGeluTanh, 0.8411919906}, {&kSilu, 0.7310585786}}) {
    Op spelled = *op;
    spelled.evaluate = evaluate_decomposition;
    EXPECT_TRUE(is_close(run(*op, {x}), run(spelled, {x}), 1e-15)) << op->name;
    EXPECT_TRUE(is_close(run(*op, {f32({1})}), f32({at_one}), 0)) << op->name;
  }
}

TEST(Elementwise, AnyNonzeroByteIsTrue) {
  const std::vector<uint8_t> bytes{2, 0, 255};
  const Tensor odd = Tensor::borrow(kBool, {3}, bytes.data());
  expect_examples({
      {kNot, {odd}, bools({0, 1, 0})},
      {kAnd, {odd, bools({1})}, bools({1, 0, 1})},
      {kXor, {odd, bools({1})}, bools({0, 1, 0})},
      {kEqual, {odd, bools({1})}, bools({1, 0, 1})},
      {kCast, {odd}, f32({1, 0, 1}), {{"to", kFloat32}}},
      {kWhere, {odd, f32({1, 2, 3}), f32({9})}, f32({1, 9, 3})},
  });
}

TEST(Cast, SaturatesWrapsAndRoundsOnce) {
  const Tensor wild = f32({kNaN, -kInf, 1e30, -1.9, 1.9});
  const int64_t above_tie = (int64_t{1} << 62) + (int64_t{1} << 54) + 1;
  expect_examples({
      {kCast, {wild}, integers({0, kLeast, kGreatest, -1, 1}), {{"to", kInt64}}},
      {kCast, {wild}, integers({0, 0, 255, 0, 1}, kUint8), {{"to", kUint8}}},
      {kCast, {f32({kNaN, -0.0, 0.1})}, bools({1, 0, 1}), {{"to", kBool}}},
      {kCast, {integers({200, 256})}, i8({-56, 0}), {{"to", kInt8}}},
      {kCast,
       {integers({above_tie, -above_tie})},
       vector_of(kBFloat16, {0x1.02p62, -0x1.02p62}),
       {{"to", kBFloat16}}},
  });
  for (const DType from : computable_dtypes()) {
    for (const DType to : computable_dtypes()) {
      const std::vector<double> values{0, 1, from == kBool || to == kBool ? 1.0 : 100.0};
      expect_examples({{kCast, {vector_of(from, values)}, vector_of(to, values), {{"to", to}}}});
    }
  }
}

TEST(Elementwise, HasALoopForExactlyTheTypesItTakes) {
  for (const Op* op : all_ops()) {
    if (!op->is_elementwise() || op == &kCast) continue;
    for (const DType dtype : computable_dtypes()) {
      std::vector<DType> dtypes(op->min_inputs, dtype);
      if (op == &kWhere) dtypes[0] = kBool;
      std::vector<Tensor> inputs;
      inputs.reserve(dtypes.size());
      for (const DType each : dtypes) inputs.push_back(vector_of(each, {0, 1}));
      const bool has_loop =
          op->loop(dtypes, dtype) != nullptr || op->loop(dtypes, kBool) != nullptr;
      EXPECT_EQ(error_of([&] { run(*op, inputs); }).empty(), has_loop)
          << op->name << " " << dtype_name(dtype);
    }
  }
}

TEST(Elementwise, BroadcastsAsIfOperandsWereExpanded) {
  const std::vector<std::pair<Sizes, Sizes>> shapes{
      {{}, {}}, {{3, 1}, {4}}, {{2, 1, 3}, {5, 1}}, {{2, 2500}, {2, 1}}, {{0, 1}, {3}}};
  for (const auto& [left, right] : shapes) {
    const Tensor x = random_floats(left, 1);
    const Tensor y = random_floats(right, 2);
    const Tensor result = run(kSub, {x, y});
    const Attributes whole{{"shape", to_shape(result.shape())}};
    std::vector<double> expected = to_doubles(run(kBroadcast, {x}, whole));
    const std::vector<double> taken = to_doubles(run(kBroadcast, {y}, whole));
    for (size_t i = 0; i < taken.size(); ++i) expected[i] -= taken[i];
    EXPECT_TRUE(has_same_bits(result, floats(result.shape(), expected)));
  }
}

Attributes group(Program program) {
  return {{"program", std::make_shared<const Program>(std::move(program))}};
}

TEST(Group, MatchesItsOperatorsOneByOne) {
  const Attributes program = group({.inputs = {kFloat32, kFloat32},
                                    .instructions = {{nullptr, kFloat32, {}, 0x3f000000},
                                                     {&kMul, kFloat32, {0, 2}},
                                                     {&kLess, kBool, {3, 1}},
                                                     {&kWhere, kFloat32, {4, 3, 1}}},
                                    .outputs = {5, 4}});
  const Tensor x = random_floats({3, 1500}, 1);
  const Tensor y = random_floats({3, 1}, 2);
  const std::vector<Tensor> results = run_all(kElementwise, {x, y}, program);
  const Tensor half = run(kMul, {x, f32({0.5})});
  EXPECT_TRUE(has_same_bits(results[0], run(kMin, {half, y})));
  EXPECT_TRUE(has_same_bits(results[1], run(kLess, {half, y})));
  EXPECT_THAT(error_of([&] { run(kElementwise, {x, i8({1})}, program); }),
              ::testing::HasSubstr("expected float32 as the program's input 1, but got int8"));
  const std::vector<Sizes> shapes{{3, 4}};
  EXPECT_EQ(kElementwise.flops({program, shapes, shapes}), 36);
}

TEST(Group, RunsOnLiteralsAloneAndRefusesIllFormedPrograms) {
  const Program::Instruction seven{nullptr, kInt64, {}, 7};
  const auto after_seven = [&](const Program::Instruction& last) {
    return run(kElementwise, {}, group({.instructions = {seven, last}, .outputs = {1}}));
  };
  EXPECT_EQ(to_integers(after_seven({&kMul, kInt64, {0, 0}})), Sizes{49});
  EXPECT_THROW(after_seven({&kMul, kInt64, {0, 1}}), ModelError);
  EXPECT_THROW(after_seven({&kMul, kInt64, {0}}), ModelError);
  EXPECT_THROW(after_seven({&kExp, kInt64, {0}}), ModelError);
  EXPECT_THROW(after_seven({&kSoftmax, kInt64, {0}}), ModelError);
}

}  // namespace
}  // namespace ridgeline::testing
