#include "providers/cpu/roofline.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/os/memory.h"
#include "base/thread_pool.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/peak.h"

namespace ridgeline::cpu {
namespace {

// A peak is the best that was seen: noise only ever slows a trial down.
template <class Task>
double best_rate(Team& team, int64_t tasks, double work_per_task, double seconds,
                 const Task& task) {
  using Clock = std::chrono::steady_clock;
  const auto since = [](Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  std::atomic<float> sink;
  double best = 0;
  for (const Clock::time_point begin = Clock::now(); since(begin) < seconds;) {
    const Clock::time_point start = Clock::now();
    team.for_each(tasks, [&](int64_t i, int) { sink.store(task(i), std::memory_order_relaxed); });
    best = std::max(best, static_cast<double>(tasks) * work_per_task / since(start));
  }
  return best;
}

}  // namespace

double measure_flops_per_second(const Device& device, int threads) {
  constexpr int64_t kTurns = 50'000;
  const auto& peak = routines_for<PeakRoutines>(device.instructions);
  Team team(threads);
  return best_rate(team, int64_t{100} * team.threads(),
                   static_cast<double>(kTurns * peak.flops_per_turn), 0.25,
                   [&](int64_t) { return peak.compute(kTurns, 0.5F); });
}

double measure_bytes_per_second(const Device& device, int threads) {
  constexpr int64_t kPart = int64_t{1} << 20;  // Floats.
  constexpr int64_t kParts = 128;
  const auto& peak = routines_for<PeakRoutines>(device.instructions);
  const auto memory = os::allocate(kParts * kPart * sizeof(float));
  auto* floats = reinterpret_cast<float*>(memory.get());
  Team team(threads);
  team.for_each(kParts, [&](int64_t i, int) { std::fill_n(floats + i * kPart, kPart, 1.0F); });
  return best_rate(team, kParts, kPart * sizeof(float), 0.3,
                   [&](int64_t i) { return peak.read(floats + i * kPart, kPart); });
}

}  // namespace ridgeline::cpu
