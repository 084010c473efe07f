// Timing the probes and gauges on one thread count. A round takes one sample of everything, so a
// burst of noise spoils one sample of many things, and never all the samples of one.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/calibration/fit.h"
#include "providers/cpu/gauges.h"
#include "runtime/executable.h"

namespace ridgeline {

// Of an even count, the mean of the middle two.
double median(std::vector<double> samples);

// A probe with what all thread counts share.
struct PlannedProbe {
  std::shared_ptr<const Plan> plan;
  std::vector<Tensor> inputs;
  std::unique_ptr<WeightStore> weights;
};

std::vector<PlannedProbe> plan_probes(const Device& device);

class Trials {
 public:
  // Loads each probe. The arguments must outlive it.
  Trials(const std::vector<PlannedProbe>& probes, const cpu::Gauges& gauges, int threads);

  void run_round();

  // The rest need a round to have been run.

  // Typical figures, and no kernels yet.
  ThreadProfile profile() const;

  // Noise only ever lowers these, so they are the best that was seen.
  double peak_flops_per_second() const;
  double peak_bytes_per_second() const;

  struct Step {
    StepWork work;
    Sample sample;
  };
  std::vector<Step> steps(const Calibration& calibration) const;

  // How much longer than its quickest run a typical probe's median run took.
  double noise() const;

 private:
  using Samples = std::vector<double>;

  struct Loaded {
    const PlannedProbe* probe;
    MemoryLayout layout;
    std::unique_ptr<Executable> executable;
    bool is_short = false;
    std::vector<Samples> cold;  // For each step, after all the other probes have run.
    std::vector<Samples> warm;  // Just after its own last run; only if it is short.
    Samples totals;
  };

  // The median over the rounds that were not disturbed. Each round must have as many samples.
  double typical(const Samples& samples) const;

  const cpu::Gauges& gauges_;
  int threads_;
  std::vector<Loaded> loaded_;
  Samples round_seconds_;
  Samples flops_;
  std::vector<std::vector<Bandwidth>> bandwidths_;  // For each round.
};

}  // namespace ridgeline
