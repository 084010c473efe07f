// Measures a device round after round, and turns the samples into its calibration.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "api/calibration/trials.h"
#include "ridgeline/calibrate.h"

namespace ridgeline {

class Calibrator {
 public:
  explicit Calibrator(const Device& device);

  // Times everything once on each thread count, and calls `pause` after each count.
  void run_round(const std::function<void()>& pause);

  // The device with measured peaks and a calibration. Also sets the result's noise and profiles.
  Device finish(CalibrationResult& result) const;

 private:
  const Device& device_;
  cpu::Gauges gauges_;
  std::vector<PlannedProbe> probes_;
  std::deque<Trials> trials_;  // By rising threads, from 1 to the cores.
  std::map<std::string, std::vector<double>> operator_seconds_;
};

}  // namespace ridgeline
