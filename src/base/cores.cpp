#include "base/cores.h"

#include <cpuinfo.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>

#include "base/os/threads.h"

namespace ridgeline {
namespace {

std::atomic<int> known_cores = 0;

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

int usable_cores() {
  if (known_cores.load(std::memory_order_relaxed) == 0) {
    static std::once_flag once;
    std::call_once(once, os::after_fork_in_child, [] { known_cores = 0; });
    known_cores = count_cores();
  }
  return known_cores.load(std::memory_order_relaxed);
}

}  // namespace ridgeline
