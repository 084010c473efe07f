// What the general convolution shares with the kernels that fuse one.
#pragma once

#include "plan/kernel.h"
#include "providers/cpu/arithmetic.h"

namespace ridgeline::cpu {

// The constant filters of the chain's first node, as the right operand of a product.
WeightStore::Bytes packed_filters(const LoadContext& context, const Arithmetic& arithmetic);

}  // namespace ridgeline::cpu
