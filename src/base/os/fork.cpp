#include "base/os/fork.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace ridgeline::os {
namespace {

// Forks that are waiting or under way in the high half, threads inside a guard in the low.
constinit std::atomic<uint64_t> fork_gate = 0;
constexpr uint64_t kOneFork = uint64_t{1} << 32;

constinit std::atomic<uint64_t> forks_above = 0;
thread_local int guard_depth = 0;

// Forks are rare, and a sleep leaves the child no waiter to account for.
void nap() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }

void close_gate() {
  fork_gate += kOneFork;
  // An added provider may fork inside a guard, which then cannot be waited for.
  while (guard_depth == 0 && fork_gate % kOneFork != 0) nap();
}

void open_gate_in_parent() { fork_gate -= kOneFork; }

void open_gate_in_child() {
  fork_gate = guard_depth > 0 ? 1 : 0;
  ++forks_above;
}

// At load, because a fork may come in the middle of anything that is done at first use.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork(close_gate, open_gate_in_parent, open_gate_in_child);

}  // namespace

ForkGuard::ForkGuard(bool shared) : counted_(guard_depth++ == 0 && !shared) {
  while (counted_ && fork_gate++ >= kOneFork) {
    --fork_gate;
    while (fork_gate >= kOneFork) nap();
  }
}

ForkGuard::~ForkGuard() {
  --guard_depth;
  if (counted_) --fork_gate;
}

bool ForkGuard::held() { return guard_depth > 0; }

uint64_t fork_generation() { return forks_above.load(std::memory_order_relaxed); }

}  // namespace ridgeline::os
