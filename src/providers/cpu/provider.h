// The CPU provider: threaded vector kernels, one of each for every instruction set.
#pragma once

#include "plan/registry.h"
#include "providers/cpu/routines.h"

namespace ridgeline::cpu {

// The kernels of a set that the build lacks can be planned with, but must not be loaded.
void add_kernels(KernelRegistry& registry,
                 std::span<const std::string_view> instruction_sets = kInstructionSets);

}  // namespace ridgeline::cpu
