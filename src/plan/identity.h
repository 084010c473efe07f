// Content hashes of steps and plans.
#pragma once

#include <string>

#include "plan/plan.h"

namespace ridgeline {

// A kernel that runs an elementwise program is a kernel of its own: its id and implementation id
// cover the program, and it implements the program's operators.
KernelDescriptor descriptor_for(const Kernel& kernel, const Chain& chain);

// Covers the steps, their kernels' sources, attributes, layouts and the constants' keys.
std::string identity_of(const Plan& plan);

}  // namespace ridgeline
