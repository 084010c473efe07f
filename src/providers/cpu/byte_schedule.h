// Makes and checks the schedules of simd/byte_gemm.h. Any schedule gives the same sums; a better
// one widens them less often.
#pragma once

#include <cstdint>

#include "providers/cpu/simd/byte_gemm.h"

namespace ridgeline::cpu {

// What a schedule may assume of the left operand's codes.
enum class LeftCodes : uint8_t { kAny, kBelow128 };

// For a panel of `steps` steps of `panel_width` columns.
Slicing slicing_of(int64_t steps, int64_t panel_width);

// Writes the schedule for a packed slice of `steps` steps.
void schedule_slice(const int8_t* weights, int64_t steps, int64_t panel_width, LeftCodes left,
                    uint8_t* schedule);

// Whether following it stays inside a slice of `steps` steps.
bool is_safe_to_follow(const uint8_t* schedule, int64_t steps);

// About what a tile of six rows takes to follow it, as measured on Zen 3.
int64_t cycles_of(const uint8_t* schedule, int64_t steps);

}  // namespace ridgeline::cpu
