// This host, detected, as a device of each class of processor.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "device/device.h"

namespace ridgeline {

// Every set that has a class, the best first, whether or not this processor has it.
std::vector<std::string> instruction_sets();

// Whether this host's threads would run it.
bool is_cpu(const Device& device);

// "cpu", then "cpu-avx2" and the like: those that this processor can run, then the others.
std::vector<std::string> host_names();

// This host's cores, caches and memory, with the class and nominal peaks of that instruction set.
// `name` must be among host_names().
Device host_device(std::string_view name);

// What Device::absence holds.
std::string why_absent(const Device& device);

}  // namespace ridgeline
