// Cuts the output of a depthwise convolution or a pool into runs of pixels whose windows meet the
// image's edges alike. Taps in the padding are left out, so the input is never copied.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/window.h"
#include "plan/kernel.h"
#include "providers/cpu/simd/stencil.h"

namespace ridgeline::cpu {

// `run` lacks its weights and finish, and its divisor counts the taps inside the image or the
// padding. `pixel` numbers its first output among all the batch's.
using StencilVisitor = std::function<void(StencilRun& run, int64_t pixel, int member)>;

// Input 0 and output 0 of the call are channels-last. Weights are taken to lie tap after tap.
void walk_stencil(const Call& call, const ops::Window& window, const Tuning& tuning,
                  const StencilVisitor& visit);

}  // namespace ridgeline::cpu
