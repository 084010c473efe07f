#include "api/calibration/calibrator.h"

#include <algorithm>
#include <cmath>

#include "api/timing.h"
#include "device/units.h"

namespace ridgeline {
namespace {

// With fewer, a kernel is costed like its provider's others.
constexpr size_t kMinSamples = 3;

// Between one thread and all, scaling bends where the memory's channels fill.
std::vector<int> thread_counts(int cores) {
  if (cores == 1) return {1};
  if (cores < 6) return {1, cores};
  return {1, static_cast<int>(std::ceil(std::sqrt(cores))), cores};
}

struct Group {
  void add(const Trials::Step& step) {
    const std::string& id = step.work.descriptor->implementation_id;
    implementation_id = samples.empty() || id == implementation_id ? id : "";
    samples.push_back(step.sample);
  }

  std::vector<Sample> samples;
  std::string implementation_id;
};

CalibrationResult::Kernel summarize(const std::string& name, std::span<const Sample> samples,
                                    const KernelCost& cost) {
  double least = 0;
  double taken = 0;
  std::vector<double> errors;
  for (const Sample& sample : samples) {
    least += sample.ideal.least();
    taken += sample.seconds;
    errors.push_back(std::abs(sample.ideal.at(cost) / sample.seconds - 1));
  }
  return {name, static_cast<int>(samples.size()), least / taken, median(errors)};
}

// Each cache by the largest working set that fills at most half of it. What a process gets of a
// shared L3 cannot be asked, so that one is taken at a few times L2.
std::vector<CalibrationResult::Level> levels_of(const ThreadProfile& profile,
                                                const Device& device) {
  std::vector<CalibrationResult::Level> levels;
  const auto add = [&](const char* name, const Bandwidth& row) {
    levels.push_back({name, static_cast<uint64_t>(row.working_set), row.read, row.copy});
  };
  for (const auto& [name, bytes] : {std::pair{"L1", device.l1_bytes / 2},
                                    {"L2", device.l2_bytes / 2},
                                    {"L3", device.l2_bytes * 4}}) {
    const auto above = std::ranges::upper_bound(profile.bandwidths, bytes * profile.threads, {},
                                                &Bandwidth::working_set);
    if (above != profile.bandwidths.begin() && above != profile.bandwidths.end()) {
      add(name, *(above - 1));
    }
  }
  add("memory", profile.bandwidths.back());
  return levels;
}

// The other units were not measured, so they keep their ratio to fp32.
void set_peaks(DeviceRoofline& roofline, const Trials& trials) {
  const double scale = trials.peak_flops_per_second() / roofline.peaks.at(ComputeUnit::kFp32);
  roofline.derived.clear();
  for (auto& [unit, peak] : roofline.peaks) {
    peak *= scale;
    if (unit != ComputeUnit::kFp32) roofline.derived.push_back(peak_key(unit));
  }
  roofline.bytes_per_second = trials.peak_bytes_per_second();
  roofline.origin = "Measured by `ridgeline calibrate`";
}

}  // namespace

Calibrator::Calibrator(const Device& device)
    : device_(device), gauges_(device), probes_(plan_probes(device)) {
  for (const int threads : thread_counts(device.cores)) {
    trials_.emplace_back(probes_, gauges_, threads);
  }
}

void Calibrator::run_round(const std::function<void()>& pause) {
  for (Trials& trials : trials_) {
    for (const auto& [name, seconds] : gauges_.operator_seconds()) {
      operator_seconds_[name].push_back(seconds);
    }
    trials.run_round();
    pause();
  }
}

Device Calibrator::finish(CalibrationResult& result) const {
  Calibration calibration;
  const double one_core = trials_.front().profile().flops_per_second;
  for (const auto& [name, samples] : operator_seconds_) {
    calibration.operator_flops[name] = median(samples) * one_core;
  }
  for (const Trials& trials : trials_) {
    std::map<std::string, Group> kernels;
    std::map<std::string, Group> providers;
    for (const Trials::Step& step : trials.steps(calibration)) {
      kernels[step.work.kernel].add(step);
      providers[step.work.descriptor->target.provider].add(step);
    }
    kernels.merge(providers);

    ThreadProfile& profile = calibration.profiles.emplace_back(trials.profile());
    CalibrationResult::Profile& summary = result.profiles.emplace_back(
        profile.threads, trials.peak_flops_per_second(), levels_of(profile, device_));
    for (const auto& [name, group] : kernels) {
      if (group.samples.size() < kMinSamples) continue;
      KernelCost& cost = profile.kernels[name] = fit_cost(group.samples);
      cost.implementation_id = group.implementation_id;
      summary.kernels.push_back(summarize(name, group.samples, cost));
    }
    result.noise = std::max(result.noise, trials.noise());
  }
  Device measured = device_;
  set_peaks(measured.roofline, trials_.back());
  measured.calibration = std::make_shared<const Calibration>(std::move(calibration));
  return measured;
}

}  // namespace ridgeline
