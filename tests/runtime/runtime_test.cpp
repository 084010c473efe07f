#include <gmock/gmock.h>

#include <cfenv>

#include "base/elements.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ridgeline/error.h"
#include "runtime/memory_pool.h"
#include "support/planned.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

constexpr size_t kMegabyte = size_t{1} << 20;

TEST(Executable, EveryOutputHasMemoryOfItsOwn) {
  for (const bool optimize : {true, false}) {
    const auto draw = [](Sketch& s) {
      Value* x = s.input(Tensor::of<int32_t>({2}, {1, 2}));
      Value* negated = s.add(ops::kNeg, {x});
      for (Value* value : {x, negated, negated, s.scalar(DType::kInt32, 7)}) s.output(value);
      return ops::slice_axis(s, negated, 0, 1, 1);
    };
    const Planned planned = Planned::from(draw, find_device("cpu"), {.optimize = optimize});
    const std::vector<Tensor> outputs = planned.run();
    std::set<const void*> places{planned.feed[0].data()};
    std::vector<Sizes> values;
    for (const Tensor& output : outputs) {
      EXPECT_TRUE(places.insert(output.data()).second);
      values.push_back(to_integers(output));
    }
    EXPECT_EQ(values, (std::vector<Sizes>{{1, 2}, {-1, -2}, {-1, -2}, {7}, {-2}}));
  }
}

TEST(Executable, AnErrorInAWorkerNamesTheNode) {
  const auto draw = [](Sketch& s) {
    std::vector<int64_t> ids(5000);
    ids.back() = 10;
    s.set_origins({"lookup"});
    return s.add(ops::kGather, {s.weight({10, 8}), s.input(Tensor::of<int64_t>({5000}, ids))},
                 {{"axis", int64_t{0}}});
  };
  EXPECT_THAT([&] { Planned::from(draw, find_device("cpu")).run(2); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("node 'lookup'")));
}

TEST(Executable, IgnoresAndKeepsTheCallersRoundingMode) {
  const Planned planned =
      Planned::from([](Sketch& s) { return s.add(ops::kDiv, {s.input({100}), s.input({100})}); },
                    find_device("cpu"));
  const Tensor nearest = planned.run()[0];
  std::fesetround(FE_UPWARD);
  const Tensor upward = planned.run()[0];
  const volatile float one = 1;
  const volatile float sum = one + 1e-20F;
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_TRUE(has_same_bits(upward, nearest));
}

TEST(MemoryPool, ReusesAFreedOutputAndNeverAHeldOne) {
  auto pool = std::make_shared<MemoryPool>();
  const std::byte* freed = pool->output(kMegabyte).get();
  const std::shared_ptr<std::byte> held = pool->output(kMegabyte);
  EXPECT_EQ(held.get(), freed);
  EXPECT_NE(pool->output(kMegabyte), held);
  pool.reset();
  *held = std::byte{1};  // An output outlives its pool.
}

TEST(MemoryPool, GrowsABlockInPlace) {
  const auto pool = std::make_shared<MemoryPool>();
  const std::byte* first = pool->output(4 * kMegabyte).get();
  const std::shared_ptr<std::byte> larger = pool->output(5 * kMegabyte);
  EXPECT_EQ(larger.get(), first);
  larger.get()[5 * kMegabyte - 1] = std::byte{1};
}

TEST(MemoryPool, ShrinksAfterARunFarLargerThanTheUsual) {
  const auto pool = std::make_shared<MemoryPool>();
  pool->arena(64 * kMegabyte);
  pool->output(64 * kMegabyte);
  EXPECT_GE(pool->idle_bytes(), 128 * kMegabyte);
  for (int run = 0; run < 100; ++run) pool->arena(kMegabyte);
  EXPECT_EQ(pool->idle_bytes(), kMegabyte);
}

}  // namespace
}  // namespace ridgeline::testing
