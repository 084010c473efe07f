// Clocks and percentiles.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <vector>

namespace ridgeline {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

// The least sample that `fraction` of them do not exceed; 0 if there are none. Reorders them.
inline double percentile(std::vector<double>& samples, double fraction) {
  if (samples.empty()) return 0;
  const double rank = std::ceil(fraction * static_cast<double>(samples.size()));
  const auto chosen = samples.begin() + std::max<ptrdiff_t>(static_cast<ptrdiff_t>(rank) - 1, 0);
  std::nth_element(samples.begin(), chosen, samples.end());
  return *chosen;
}

}  // namespace ridgeline
