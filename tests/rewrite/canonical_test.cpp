#include "base/limits.h"
#include "ops/indexing.h"
#include "ops/registry.h"
#include "ops/sources.h"
#include "rewrite/harness.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

TEST(Folding, RemovesWhatIsKnownOrRepeated) {
  expect_outlines({
      {"constants", "MatMul",
       [](Draft& s) {
         Value* weights = s.transpose(s.with(kMul, s.weight({40, 30}), 2), {1, 0});
         return s.op(kMatMul, {s.input({batch(), 30}), weights});
       }},
      {"large broadcast", "Broadcast", [](Draft& s) { return s.expand(s.weight({9}), {999, 9}); }},
      {"narrow weight", "{Cast} Transpose",
       [](Draft& s) {
         return s.transpose(s.cast(s.weight({64, 64}, DType::kFloat16), DType::kFloat32), {1, 0});
       }},
      {"sizes", "Dims",
       [](Draft& s) { return s.with(kMul, dims(s, {batch(), length()}, {2}), 3); }},
      {"dead nodes", "{Abs}",
       [](Draft& s) {
         Value* x = s.input({3});
         s.op(kExp, {s.op(kNeg, {x})});
         return s.op(kAbs, {x});
       }},
      {"duplicates", "{Add Mul}",
       [](Draft& s) {
         Value* x = s.input({3});
         return s.op(kMul, {s.with(kAdd, x, 2), s.op(kAdd, {s.number(2), x})});
       }},
      {"other attributes", "ReduceSum ReduceSum {Add}",
       [](Draft& s) {
         Value* x = s.input({3, 3});
         return s.op(kAdd, {s.reduce(kReduceSum, x, 0), s.reduce(kReduceSum, x, 1)});
       }},
      {"a chain deeper than a recipe", "{Neg Neg}",
       [](Draft& s) {
         Value* x = s.weight({3});
         for (int i = 0; i < kMaxRecipeDepth + 2; ++i) x = s.op(kNeg, {x});
         return x;
       }},
  });
}

TEST(Folding, ReadsNoLargeConstant) {
  Graph graph = drawn([](Draft& s) {
    const auto unreadable = [&](Sizes shape, uint64_t key) {
      return s.constant(Constant::lazy(DType::kFloat32, std::move(shape), key,
                                       []() -> Tensor { throw Error("a weight was read"); }));
    };
    Value* x = s.input({batch(), 2048});
    for (uint64_t key = 0; key < 4; key += 2) {
      Value* product = s.op(kMatMul, {x, s.transpose(unreadable({2048, 2048}, key), {1, 0})});
      s.output(s.op(kAdd, {unreadable({2048}, key + 1), product}));
    }
    return s.op(kMul, {x, s.reduce(kReduceMax, unreadable({2048}, 9), 0)});
  });
  rewrite(graph);
  EXPECT_EQ(outline(graph), "MatMul {Add} Slice Slice {Mul}");
}

TEST(Folding, KeepsOpaqueNodesApart) {
  Graph graph;
  for (const char* name : {"a", "b"}) {
    graph.add_output(name, graph.insert({.op = &kOpaque}, {{DType::kFloat32}}, nullptr)->output());
  }
  rewrite(graph);
  EXPECT_EQ(graph.nodes().size(), 2);
}

TEST(CanonicalForm, MergesMoves) {
  expect_outlines({
      {"reshapes", "", [](Draft& s) { return s.reshape(s.reshape(s.input({2, 3}), {6}), {2, 3}); }},
      {"transposes", "Transpose",
       [](Draft& s) { return s.transpose(s.transpose(s.input({2, 3, 4}), {1, 2, 0}), {0, 2, 1}); }},
      {"square transpose", "Transpose",
       [](Draft& s) { return s.transpose(s.input({3, 3}), {1, 0}); }},
      {"broadcasts", "Broadcast",
       [](Draft& s) { return s.expand(s.expand(s.input({1}), {3}), {batch(), 3}); }},
      {"slices", "Slice",
       [](Draft& s) { return slice(s, slice(s, s.input({20}), {18}, {9}, {-2}), {1}, {3}, {3}); }},
      {"reversal", "Slice", [](Draft& s) { return slice(s, s.input({4}), {3}, {4}, {-1}); }},
      {"transpose of joined axes", "Transpose",
       [](Draft& s) {
         Value* joined = s.reshape(s.input({batch(), 3, length(), 4}), {batch() * 3, length(), 4});
         return s.reshape(s.transpose(joined, {0, 2, 1}), {batch(), 3, 4, length()});
       }},
      {"channel shuffle", "Reshape Transpose Reshape",
       [](Draft& s) {
         return s.reshape(s.transpose(s.reshape(s.input({6, 2}), {2, 3, 2}), {1, 0, 2}), {6, 2});
       }},
  });
}

TEST(CanonicalForm, DropsOnlyExactNoOps) {
  const auto casts = [](DType from, DType through, DType to) -> Draw {
    return [=](Draft& s) { return s.cast(s.cast(s.input({9}, from), through), to); };
  };
  expect_outlines({
      {"times one", "", [](Draft& s) { return s.with(kMul, s.input({3}), 1); }},
      {"times ones", "Broadcast",
       [](Draft& s) { return s.op(kMul, {s.input({}), s.filled({1}, 1)}); }},
      {"times zero", "{Mul}", [](Draft& s) { return s.with(kMul, s.input({3}), 0); }},
      {"plus zero", "{Add}", [](Draft& s) { return s.with(kAdd, s.input({3}), 0); }},
      {"minus zero", "", [](Draft& s) { return s.with(kSub, s.input({3}), 0); }},
      {"integer zero", "", [](Draft& s) { return s.with(kAdd, s.input({3}, DType::kInt32), 0); }},
      {"bitwise and", "{And}",
       [](Draft& s) { return s.with(kAnd, s.input({3}, DType::kInt32), 1); }},
      {"cube", "{Mul Mul}", [](Draft& s) { return s.with(kPow, s.input({3}), 3); }},
      {"root", "{Pow}", [](Draft& s) { return s.with(kPow, s.input({3}), 0.5); }},
      {"widened", "", casts(DType::kFloat32, DType::kFloat64, DType::kFloat32)},
      {"rounded", "{Cast Cast}", casts(DType::kFloat32, DType::kFloat16, DType::kFloat32)},
      {"sign lost", "{Cast Cast}", casts(DType::kInt8, DType::kUint32, DType::kFloat32)},
      {"saturated", "{Cast Cast}", casts(DType::kInt16, DType::kFloat32, DType::kInt8)},
  });
}

TEST(CanonicalForm, ComputesBeforeRepeating) {
  expect_outlines({
      {"dropped", "{Add}",
       [](Draft& s) { return s.op(kAdd, {s.expand(s.input({3}), {4, 3}), s.input({4, 3})}); }},
      {"sunk", "{Exp Neg} Broadcast",
       [](Draft& s) { return s.op(kNeg, {s.op(kExp, {s.expand(s.input({3}), {batch(), 3})})}); }},
      {"known condition", "Broadcast",
       [](Draft& s) {
         return s.op(kWhere, {s.scalar(DType::kBool, 0), s.input({2, 3}), s.input({3})});
       }},
  });
}

TEST(CanonicalForm, SeesThroughIndexArithmetic) {
  const auto at_least = [](int bound) -> Draw {
    return [=](Draft& s) {
      return s.op(kLessOrEqual, {s.scalar(DType::kInt64, bound), s.range({1, length()})});
    };
  };
  const auto flat_gather = [](const Dim& row_step, const Dim& column_step) -> Draw {
    return [=](Draft& s) {
      Value* rows = s.op(kMul, {s.range({batch(), 1}), dims(s, {row_step}, {1})});
      Value* columns = s.op(kMul, {s.range({1, length()}), dims(s, {column_step}, {1})});
      return s.op(kGather, {s.input({batch() * length()}), s.op(kAdd, {columns, rows})},
                  {{"axis", int64_t{0}}});
    };
  };
  const auto tuple_gather = [](const Dim& size, bool swapped) -> Draw {
    return [=](Draft& s) {
      Value* rows = s.expand(s.range({size, 1, 1}), {size, size, 1});
      Value* columns = s.expand(s.range({1, size, 1}), {size, size, 1});
      if (swapped) std::swap(rows, columns);
      return s.op(kGatherND, {s.input({size, size}), concat(s, {rows, columns}, 2)},
                  {{"batch_dims", int64_t{0}}});
    };
  };
  expect_outlines({
      {"always true", "Broadcast", at_least(0)},
      {"sometimes true", "Iota Reshape {LessOrEqual}", at_least(1)},
      {"in order", "Reshape", flat_gather(length(), 1)},
      {"tuples in order", "", tuple_gather(length(), false)},
      {"constant tuples in order", "", tuple_gather(4, false)},
      {"constant tuples swapped", "GatherND", tuple_gather(4, true)},
  });
  EXPECT_THAT(outline(checked_rewrite(flat_gather(1, batch()))), ::testing::EndsWith("Gather"));
  EXPECT_THAT(outline(checked_rewrite(tuple_gather(length(), true))),
              ::testing::EndsWith("GatherND"));
}

}  // namespace
}  // namespace ridgeline::testing
