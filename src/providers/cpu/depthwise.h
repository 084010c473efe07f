// What the depthwise convolution shares with the kernels that fuse one.
#pragma once

#include "plan/kernel.h"

namespace ridgeline::cpu {

// Whether a Conv node has one filter for each channel.
bool is_depthwise(const Node& conv);

// The constant filters of the chain's first node, tap after tap.
WeightStore::Bytes packed_taps(const LoadContext& context);

}  // namespace ridgeline::cpu
