// The machine that a plan is made for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

struct Device {
  std::string name;                    // "cpu", or "cpu-avx2" and the like.
  std::string description;             // The processor's own name.
  std::vector<std::string> providers;  // In order of priority.
  std::string instructions;            // The instruction set that its kernels use.
  int cores = 1;                       // Physical cores that this process may use.
  int64_t l1_bytes = 0;                // Of one core.
  int64_t l2_bytes = 0;
  uint64_t memory_bytes = 0;
};

// "cpu" with the host's best instruction set, then one device for each set that the host can run.
const std::vector<Device>& host_devices();

// Throws UnsupportedError for a device that this host or build lacks, and InputError for an unknown
// name; either lists the usable ones.
const Device& find_device(std::string_view name);

}  // namespace ridgeline
