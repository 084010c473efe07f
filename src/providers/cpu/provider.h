// The CPU provider: threaded vector kernels, one of each for every instruction set.
#pragma once

#include "plan/registry.h"

namespace ridgeline::cpu {

void add_kernels(KernelRegistry& registry);

}  // namespace ridgeline::cpu
