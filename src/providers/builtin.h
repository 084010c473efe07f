// The providers that are part of the library.
#pragma once

#include "plan/registry.h"

namespace ridgeline {

// Their kernels, for every instruction set that the build has.
const KernelRegistry& builtin_kernels();

}  // namespace ridgeline
