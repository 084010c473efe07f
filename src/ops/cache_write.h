// What the kernels of CacheWrite share with its reference evaluation.
#pragma once

#include <cstdint>

namespace ridgeline::ops {

// Throws InputError unless so many tokens from `start` on lie within the slots.
void expect_slots(int64_t start, int64_t tokens, int64_t slots);

}  // namespace ridgeline::ops
