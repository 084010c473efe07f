// Whether a device and its class let the planner use a kernel.
#pragma once

#include <string>

#include "plan/kernel.h"

namespace ridgeline {

bool runs_on(const Kernel& kernel, const std::string& provider, const Device& device);

// What keeps every provider of the device from using the kernel; empty if nothing does.
std::string why_unavailable(const Kernel& kernel, const Device& device);

// Whether the chain's formats are among those that the kernel declares, and its unit holds the
// activations exactly.
bool takes_formats(const Kernel& kernel, const Chain& chain);

}  // namespace ridgeline
