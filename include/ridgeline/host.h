// What this build and this machine offer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/kernel_descriptor.h"

namespace ridgeline {

// "major.minor.patch"
std::string_view version();

struct DeviceInfo {
  std::string name;  // What SessionOptions::device takes.
  std::string description;
  std::vector<std::string> providers;  // In order of priority.
  std::string instructions;
  int cores = 1;  // Physical cores that this process may use.
  uint64_t memory_bytes = 0;
};

std::vector<DeviceInfo> devices();

// Every kernel of the build, also those for instruction sets that this machine lacks.
std::vector<KernelDescriptor> kernels();

struct Roofline {
  std::string cpu;  // The processor's own name.
  double fp32_flops_per_second = 0;
  double bytes_per_second = 0;
};

// Measures the FMA peak and the memory bandwidth, which takes about a second.
Roofline measure_roofline(std::string_view device = "cpu", std::optional<int> threads = {});

}  // namespace ridgeline
