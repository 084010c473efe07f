// Short trials of the host's cores and caches, for calibration to repeat between its other work.
// Each is one sample: it is the caller who knows whether it wants the best or the typical.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "device/calibration.h"
#include "device/device.h"

namespace ridgeline::cpu {

struct PeakRoutines;

class Gauges {
 public:
  // Faults in a buffer far larger than the caches.
  explicit Gauges(const Device& device);

  // Of back-to-back fp32 FMAs.
  double flops_per_second(Team& team) const;

  // On working sets that double from half of L1, and then on the whole buffer.
  std::vector<Bandwidth> bandwidths(Team& team) const;

  // For one element of each elementwise operator, on one thread with the data in L1.
  std::map<std::string, double> operator_seconds() const;

 private:
  Bandwidth bandwidth(Team& team, int64_t bytes) const;

  const Device& device_;
  const PeakRoutines& peak_;
  int64_t bytes_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace ridgeline::cpu
