#include <gmock/gmock.h>

#include <random>

#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/window.h"
#include "plan/arena.h"
#include "plan/cost.h"
#include "providers/builtin.h"
#include "ridgeline/error.h"
#include "support/planned.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Planned plan(const Drawing& draw) { return Planned::from(draw, find_device("cpu")); }

Value* convolve(Sketch& s, Value* x) {
  Attributes attributes = Window{{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}.to_attributes();
  attributes.set("groups", int64_t{1});
  return s.add(kConv, {x, s.weight({8, x->shape()[1].constant(), 1, 1})}, attributes);
}

Value* linear(Sketch& s) { return s.add(kMatMul, {s.input({4, 8}), s.weight({8, 16})}); }

TEST(Planner, ConvertsAnImageOnceEachWayAndShowsIt) {
  const Planned planned = plan([](Sketch& s) {
    Value* x = convolve(s, s.input({1, 3, 5, 5}));
    Value* joined = concat(s, {convolve(s, x), s.add(kTanh, {x})}, 1);
    return convolve(s, joined);
  });
  EXPECT_THAT(planned.kernels(), ElementsAre("to_channels_last", "conv", "conv", "elementwise",
                                             "concat", "conv", "to_row_major"));
  const Step& last = planned.plan->steps.back();
  EXPECT_EQ(last.descriptor.conversion,
            (KernelDescriptor::Conversion{Layout::kChannelsLast, Layout::kRowMajor}));
  EXPECT_TRUE(last.origins.empty());
}

TEST(Planner, SplitsAndJoinsHeadsByStridesAlone) {
  const Planned planned = plan([](Sketch& s) {
    Value* x =
        s.graph().add_input("x", {DType::kFloat32, {Dim::symbol("b"), Dim::symbol("n"), 24}});
    const Shape& shape = x->shape();
    std::vector<Value*> parts;
    for (const int64_t start : {0, 8, 16}) {
      Value* heads = reshape(s, slice_axis(s, x, 2, start, 8), {shape[0], shape[1], 2, 4});
      parts.push_back(transpose(s, heads, {0, 2, 1, 3}));
    }
    Value* y = s.add(kAttention, parts,
                     {{"scale", 1.0}, {"causal", int64_t{0}}, {"nan_to_zero", int64_t{0}}});
    s.set_origins({"join"});
    return reshape(s, transpose(s, y, {0, 2, 1, 3}), {shape[0], shape[1], 8});
  });
  EXPECT_THAT(planned.kernels(), ElementsAre("attention"));
  EXPECT_THAT(planned.plan->steps[0].origins, ElementsAre("join"));
}

TEST(Planner, FusesOnlyAProductThatNothingElseNeeds) {
  EXPECT_THAT(plan([](Sketch& s) { return s.add(kTanh, {linear(s)}); }).kernels(),
              ElementsAre("gemm_epilogue"));
  const auto needed = [](Sketch& s) {
    Value* product = linear(s);
    s.output(product);
    return s.add(kTanh, {product});
  };
  EXPECT_THAT(plan(needed).kernels(), ElementsAre("gemm", "elementwise"));
  const auto widened = [](Sketch& s) { return s.add(kAdd, {linear(s), s.input({2, 4, 16})}); };
  EXPECT_THAT(plan(widened).kernels(), ElementsAre("gemm", "elementwise"));
}

TEST(Planner, AProgramIsPartOfTheIdentity) {
  const auto with = [](const Op& op) {
    return plan([&](Sketch& s) { return s.add(op, {linear(s)}); }).plan;
  };
  const auto tanh = with(kTanh);
  const auto erf = with(kErf);
  EXPECT_THAT(tanh->steps[0].descriptor.implements, ElementsAre("MatMul", "Tanh"));
  EXPECT_NE(tanh->steps[0].descriptor.id, erf->steps[0].descriptor.id);
  EXPECT_NE(tanh->steps[0].descriptor.implementation_id,
            erf->steps[0].descriptor.implementation_id);
  EXPECT_NE(tanh->id, erf->id);
  EXPECT_EQ(tanh->id, with(kTanh)->id);
}

TEST(Planner, SaysWhyANodeFallsBack) {
  const Planned planned = plan([](Sketch& s) { return reduce(s, kReduceProd, s.input({3}), {0}); });
  EXPECT_EQ(planned.plan->steps[0].descriptor.target.provider, "reference");
  EXPECT_THAT(planned.plan->steps[0].fallback_reason,
              AllOf(HasSubstr("ReduceProd of float32[3]"), HasSubstr("cpu provider")));
}

TEST(Planner, MeetsADemandForDeterminismOrNamesTheNode) {
  const auto weakened = [](bool with_reference) {
    KernelRegistry registry;
    for (Kernel kernel : builtin_kernels().kernels()) {
      const bool is_cpu = kernel.descriptor.target.provider == "cpu";
      if (is_cpu) kernel.descriptor.determinism = Determinism::kRepeatable;
      if (is_cpu || with_reference) registry.add(kernel);
    }
    return registry;
  };
  const auto draw = [](Sketch& s) {
    s.set_origins({"dense"});
    return linear(s);
  };
  const Device& host = find_device("cpu");
  const PlanOptions demand{.determinism = Determinism::kInvariant};
  const KernelRegistry both = weakened(true);
  const KernelRegistry alone = weakened(false);
  EXPECT_EQ(Planned::from(draw, host, {}, &both).plan->determinism, Determinism::kRepeatable);
  EXPECT_EQ(Planned::from(draw, host, demand, &both).plan->determinism, Determinism::kInvariant);
  EXPECT_THAT([&] { Planned::from(draw, host, demand, &alone); },
              ::testing::ThrowsMessage<UnsupportedError>(
                  AllOf(HasSubstr("'dense'"), HasSubstr("repeatable"))));
}

TEST(Registry, RefusesATakenId) {
  KernelRegistry registry;
  registry.add(builtin_kernels().kernels()[0]);
  EXPECT_THROW(registry.add(builtin_kernels().kernels()[0]), Error);
}

TEST(Cost, AGatherReadsOnlyTheRowsThatItTakes) {
  const Planned planned = plan([](Sketch& s) {
    Value* ids = s.input(Tensor::of<int64_t>({4}, {1, 2, 3, 4}));
    Value* rows = s.add(kGather, {s.weight({1000, 8}), ids}, {{"axis", int64_t{0}}});
    return s.add(kMatMul, {rows, s.weight({8, 16})});
  });
  const MemoryLayout layout = lay_out(*planned.plan, {}, 1);
  EXPECT_EQ(cost_of(*planned.plan, layout, 0).bytes, 4 * 8 + 2 * 4 * 8 * 4);
  EXPECT_EQ(cost_of(*planned.plan, layout, 1).flops, 2 * 4 * 8 * 16);
  EXPECT_EQ(cost_of(*planned.plan, layout, 1).compulsory_bytes, (8 * 16 + 4 * 16) * 4);
  EXPECT_EQ(weight_bytes(*planned.plan), (1000 * 8 + 8 * 16) * 4);
}

TEST(Arena, ALongChainNeedsTwoBuffers) {
  const Planned planned = plan([](Sketch& s) {
    Value* x = s.input({64, 16});
    for (int layer = 0; layer < 20; ++layer) x = s.add(kMatMul, {x, s.weight({16, 16})});
    return x;
  });
  EXPECT_EQ(lay_out(*planned.plan, {}, 1).arena_bytes, 2 * 64 * 16 * 4);
}

TEST(Arena, LiveBlocksNeverOverlapAndFreedOnesJoinUp) {
  std::minstd_rand random(1);
  ArenaAllocator arena;
  std::vector<std::pair<size_t, size_t>> live;
  for (int turn = 0; turn < 3000 || !live.empty(); ++turn) {
    if (turn < 3000 && (live.empty() || random() % 2 == 0)) {
      const size_t bytes = 1 + random() % 5000;
      const size_t offset = arena.allocate(bytes);
      ASSERT_TRUE(offset % 64 == 0 && offset + bytes <= arena.size());
      for (const auto& [start, size] : live)
        ASSERT_TRUE(offset + bytes <= start || start + size <= offset);
      live.emplace_back(offset, bytes);
    } else {
      std::swap(live[random() % live.size()], live.back());
      arena.free(live.back().first, live.back().second);
      live.pop_back();
    }
  }
  EXPECT_EQ(arena.allocate(arena.size()), 0);
}

TEST(Arena, KeepsAPlaceOnlyWhileItsSizeIsExpected) {
  ArenaAllocator arena;
  const size_t first = arena.allocate(256);
  arena.expect(256);
  arena.free(first, 256);
  EXPECT_EQ(arena.allocate(128), 256);
  EXPECT_EQ(arena.allocate(256), 0);
  arena.free(0, 256);
  EXPECT_EQ(arena.allocate(64), 0);
}

TEST(WeightStore, PacksAWeightOnceForEachFormat) {
  WeightStore store;
  int packs = 0;
  const auto pack = [&](std::string_view format) {
    return store.packed(*Constant::of(random_floats({8}, 1)), format, 32,
                        [&](std::byte*) { ++packs; });
  };
  const WeightStore::Bytes first = pack("a");
  EXPECT_EQ(pack("a"), first);
  EXPECT_NE(pack("b"), first);
  EXPECT_EQ(packs, 2);
}

}  // namespace
}  // namespace ridgeline::testing
