#include "api/memory_budget.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>
#include <vector>

namespace ridgeline {
namespace {

TEST(MemoryBudget, RunsNeverHoldMoreThanTheRoom) {
  constexpr uint64_t kRoom = 10;
  MemoryBudget budget;
  std::atomic<uint64_t> held = 0;
  const auto take_turns = [&](uint64_t bytes) {
    for (int round = 0; round < 100; ++round) {
      const MemoryBudget::Reservation reservation(budget, bytes, kRoom);
      EXPECT_LE(held += bytes, kRoom);
      std::this_thread::yield();
      held -= bytes;
    }
  };
  std::vector<std::jthread> callers;
  for (const uint64_t bytes : {0, 3, 4, 6, 10}) callers.emplace_back(take_turns, bytes);
}

}  // namespace
}  // namespace ridgeline
