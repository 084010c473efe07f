// The reference provider runs each node alone, on its operator's plain evaluation. It is the oracle
// for every other kernel, and takes whatever they cannot.
#pragma once

#include "plan/registry.h"

namespace ridgeline::reference {

void add_kernels(KernelRegistry& registry);

}  // namespace ridgeline::reference
