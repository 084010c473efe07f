// The providers that are part of the library.
#pragma once

#include "plan/registry.h"

namespace ridgeline {

// Their kernels, for every instruction set that the build has.
const KernelRegistry& builtin_kernels();

// The same, unless the device is a processor of another architecture. Then they are the kernels
// that a build for it would have, good for explaining only.
const KernelRegistry& kernels_for(const Device& device);

}  // namespace ridgeline
