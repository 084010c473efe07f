#include "base/thread_pool.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <latch>
#include <thread>

#include "base/fail.h"
#include "base/os/threads.h"

namespace ridgeline {
namespace {

// Returns only if `threads` members work at once.
template <class Body>
void on_every_member(int threads, Body body) {
  std::latch all(threads);
  Team(threads).for_each(threads, [&](int64_t, int) {
    all.arrive_and_wait();
    body();
  });
}

TEST(Team, RunsEachTaskOnceWhileOtherTeamsCompete) {
  std::vector<std::jthread> callers;
  for (const int threads : {1, 2, 3, 8}) {
    callers.emplace_back([threads] {
      for (int64_t count = 0; count < 300; ++count) {
        std::vector<int> runs(count);
        std::vector<std::atomic<bool>> busy(threads);
        Team(threads).for_each(count, [&](int64_t task, int member) {
          ASSERT_FALSE(busy.at(member).exchange(true));
          ++runs[task];
          busy[member] = false;
        });
        ASSERT_EQ(runs, std::vector(count, 1));
      }
    });
  }
}

TEST(Team, RethrowsTheErrorOfTheLowestTask) {
  Team team(3);
  try {
    team.for_each(100, [](int64_t task, int) {
      if (task >= 40) fail<InputError>("{}", task);
    });
    FAIL();
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(), "40");
  }
}

TEST(Team, GivesMoreThreadsThanCoresTheCallersFloatMode) {
  for (const bool flush : {true, false}) {
    const os::ScopedFloatMode mode(os::standard_float_mode(flush));
    on_every_member(5, [&] {
      const volatile float tiny = 1e-38F;
      EXPECT_EQ(tiny / 16 == 0, flush);
    });
  }
}

TEST(Team, WorksInTheChildOfAFork) {
  on_every_member(2, [] {});
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    on_every_member(2, [] {});
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace ridgeline
