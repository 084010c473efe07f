#include "api/calibration/trials.h"

#include <algorithm>
#include <bit>

#include "api/calibration/probes.h"
#include "api/timing.h"
#include "plan/cost.h"
#include "plan/planner.h"
#include "providers/builtin.h"
#include "rewrite/rewrite.h"

namespace ridgeline {
namespace {

// With more work than this, a probe gains too little from warm caches to be timed both ways.
constexpr double kMaxShortFlops = 2e8;
constexpr double kMaxShortBytes = 16e6;

// The peak is cheap to sample, and everything else is measured against it.
constexpr size_t kProbesPerPeak = 32;

// Rounds on a shared host differ by less than this until a neighbour takes a core, which may last
// for most of a calibration.
constexpr double kDisturbed = 1.25;

constexpr double kClockSeconds = 1e-8;

}  // namespace

double median(std::vector<double> samples) {
  const double lower = percentile(samples, 0.5);
  return (lower + percentile(samples, 0.5 + 1e-9)) / 2;
}

std::vector<PlannedProbe> plan_probes(const Device& device) {
  std::vector<PlannedProbe> planned;
  for (Probe& probe : make_probes()) {
    if (probe.optimize) rewrite(probe.graph);
    planned.push_back(
        {make_plan(std::move(probe.graph), device, builtin_kernels(), {.optimize = probe.optimize}),
         std::move(probe.inputs), std::make_unique<WeightStore>()});
  }
  return planned;
}

Trials::Trials(const std::vector<PlannedProbe>& probes, const cpu::Gauges& gauges, int threads)
    : gauges_(gauges), threads_(threads) {
  // Probes of about one size follow each other through one arena, as a model's layers do.
  std::map<int, std::shared_ptr<MemoryPool>> pools;
  const auto size_class = [](const Loaded& loaded) {
    return static_cast<int>(std::bit_width(loaded.layout.arena_bytes));
  };
  for (const PlannedProbe& probe : probes) {
    const Plan& plan = *probe.plan;
    Loaded& loaded = loaded_.emplace_back(&probe, lay_out(plan, {}, threads));
    std::shared_ptr<MemoryPool>& pool = pools[size_class(loaded)];
    if (!pool) pool = std::make_shared<MemoryPool>();
    // A shared pool would give up a large output between rounds, and fault it in again.
    const bool has_own = loaded.layout.output_bytes > loaded.layout.arena_bytes / 2;
    loaded.executable = std::make_unique<Executable>(
        probe.plan, threads, *probe.weights, has_own ? std::make_shared<MemoryPool>() : pool);

    StepCost total;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      const StepCost cost = cost_of(plan, loaded.layout, i);
      total.flops += cost.flops;
      total.bytes += cost.bytes;
    }
    loaded.is_short = total.flops <= kMaxShortFlops && total.bytes <= kMaxShortBytes;
    loaded.cold.resize(plan.steps.size());
    loaded.warm.resize(plan.steps.size());
  }
  std::ranges::stable_sort(loaded_, std::greater(),
                           [](const Loaded& loaded) { return loaded.layout.arena_bytes; });
  for (const Loaded& loaded : loaded_) loaded.executable->run(loaded.probe->inputs, {});
}

void Trials::run_round() {
  const auto run = [](const Loaded& loaded, std::vector<Samples>& samples) {
    loaded.executable->run(loaded.probe->inputs, {},
                           [&](size_t step, std::span<const View>, double seconds) {
                             samples[step].push_back(std::max(seconds, kClockSeconds));
                           });
  };
  {
    Team team(threads_);
    bandwidths_.push_back(gauges_.bandwidths(team));
  }
  const Stopwatch round;
  for (size_t i = 0; i < loaded_.size(); ++i) {
    if (i % kProbesPerPeak == 0) {
      Team team(threads_);
      flops_.push_back(gauges_.flops_per_second(team));
    }
    Loaded& loaded = loaded_[i];
    const Stopwatch stopwatch;
    run(loaded, loaded.cold);
    loaded.totals.push_back(stopwatch.seconds());
    if (!loaded.is_short) continue;
    loaded.executable->run(loaded.probe->inputs, {});
    run(loaded, loaded.warm);
  }
  round_seconds_.push_back(round.seconds());
}

double Trials::typical(const Samples& samples) const {
  const double most = kDisturbed * std::ranges::min(round_seconds_);
  Samples kept;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (round_seconds_[i * round_seconds_.size() / samples.size()] <= most) {
      kept.push_back(samples[i]);
    }
  }
  return median(kept);
}

ThreadProfile Trials::profile() const {
  ThreadProfile profile{threads_, typical(flops_), bandwidths_.front()};
  for (size_t i = 0; i < profile.bandwidths.size(); ++i) {
    for (const auto kind : {&Bandwidth::read, &Bandwidth::copy}) {
      Samples samples;
      for (const std::vector<Bandwidth>& round : bandwidths_) samples.push_back(round[i].*kind);
      profile.bandwidths[i].*kind = typical(samples);
    }
  }
  return profile;
}

double Trials::peak_flops_per_second() const { return std::ranges::max(flops_); }

double Trials::peak_bytes_per_second() const {
  double best = 0;
  for (const std::vector<Bandwidth>& round : bandwidths_) best = std::max(best, round.back().read);
  return best;
}

std::vector<Trials::Step> Trials::steps(const Calibration& calibration) const {
  std::vector<PlanWork> works;
  double everything = 0;
  for (const Loaded& loaded : loaded_) {
    const Plan& plan = *loaded.probe->plan;
    everything +=
        works.emplace_back(work_of(plan, loaded.layout, packed_weights(plan), calibration))
            .footprint;
  }
  const ThreadProfile rates = profile();
  std::vector<Step> steps;
  for (size_t p = 0; p < loaded_.size(); ++p) {
    const Loaded& loaded = loaded_[p];
    for (size_t i = 0; i < works[p].steps.size(); ++i) {
      const StepWork& work = works[p].steps[i];
      const auto add = [&](double footprint, const Samples& samples) {
        if (work.kernel.empty() || samples.empty()) return;
        const IdealSeconds ideal(work, footprint, rates, loaded.probe->plan->device);
        steps.push_back({work, {ideal, typical(samples)}});
      };
      add(everything, loaded.cold[i]);
      add(works[p].footprint, loaded.warm[i]);
    }
  }
  return steps;
}

double Trials::noise() const {
  Samples excess;
  for (const Loaded& loaded : loaded_) {
    excess.push_back(median(loaded.totals) / std::ranges::min(loaded.totals) - 1);
  }
  return median(excess);
}

}  // namespace ridgeline
