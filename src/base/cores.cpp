#include "base/cores.h"

#include <cpuinfo.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <set>

#include "base/os/allowance.h"
#include "base/os/fork.h"
#include "base/os/threads.h"

namespace ridgeline {
namespace {

std::atomic<int> known_cores = 0;
std::atomic<uint64_t> counted_in = UINT64_MAX;  // The child of a fork is often given other cores.

int count_cores() {
  const std::vector<int> allowed = os::allowed_processors();
  std::set<const cpuinfo_core*> cores;
  const uint32_t processors = cpuinfo_initialize() ? cpuinfo_get_processors_count() : 0;
  for (uint32_t i = 0; i < processors; ++i) {
    const cpuinfo_processor* processor = cpuinfo_get_processor(i);
    if (std::ranges::binary_search(allowed, processor->linux_id)) cores.insert(processor->core);
  }
  const int count = static_cast<int>(cores.empty() ? allowed.size() : cores.size());
  return std::max(1, std::min(count, os::cpu_quota().value_or(count)));
}

}  // namespace

int count_usable_cores() {
  const os::ForkGuard guard;
  const int cores = count_cores();
  known_cores = cores;
  counted_in = os::fork_generation();
  return cores;
}

int usable_cores() {
  const bool known = counted_in.load(std::memory_order_acquire) == os::fork_generation();
  return known ? known_cores.load(std::memory_order_relaxed) : count_usable_cores();
}

}  // namespace ridgeline
