// What `ridgeline calibrate` learns of a machine, and its form in a device file. Only predictions
// read it: no choice of the planner or of a kernel may, as plans and bits must not depend on it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

class TomlValue;

// How one kernel's time follows from a step's work. plan/prediction.h has the formula.
struct KernelCost {
  double call_seconds = 1e-6;
  double cold_seconds = 2e-6;  // More, when its code and bookkeeping have left the caches.
  double element_flops = 1;    // What each element of the result costs beyond the counted FLOPs.

  // The time that a part of the work takes, over its time at the peak or the bandwidth.
  double arithmetic = 1.25;
  double program = 1;
  double weights = 1;
  double traffic = 1;

  double overlap = 0.3;  // How much of computing or moving, whichever is shorter, the other hides.

  std::string implementation_id;  // What was measured; empty if that was several kernels.
};

// In bytes per second, on a working set that is gone through again and again.
struct Bandwidth {
  double working_set = 0;
  double read = 0;
  double copy = 0;  // Counts the bytes read and those written.
};

// Typical figures, where a roofline has the best.
struct ThreadProfile {
  int threads = 1;
  double flops_per_second = 0;
  std::vector<Bandwidth> bandwidths;  // By rising working set; not empty.

  // By kernel, such as "cpu.gemm". A provider's name stands for its kernels that have no entry.
  std::map<std::string, KernelCost, std::less<>> kernels;
};

struct Calibration {
  // Stands for an elementwise operator that has no entry, or whose data is not fp32.
  static constexpr std::string_view kOtherOperator = "other";

  // The FLOPs that fit in the time of one element of each elementwise operator.
  std::map<std::string, double, std::less<>> operator_flops;

  std::vector<ThreadProfile> profiles;  // By rising threads.

  // Why a cached file could not be read. If and only if it is set, the rest is empty.
  std::string fault;
};

// From a device file's `calibration` table. Throws InputError with the key and the cause.
Calibration read_calibration(const TomlValue& table);

// That table, with its headers.
std::string to_toml(const Calibration& calibration);

}  // namespace ridgeline
