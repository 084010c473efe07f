// The one order in which the CPU sums a sequence, whatever the vector width and the threads.
//
// The sequence is cut into chunks from its start. Within a chunk, element i goes to lane i mod 16,
// and the lanes are then halved: lane j takes lane j + 8, then j + 4, and so on. The chunks' sums
// are added in order, in double precision. Trailing zeros therefore change nothing, and the error
// does not grow with the length.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

inline constexpr int64_t kReductionLanes = 16;
inline constexpr int64_t kReductionChunk = 2048;

}  // namespace ridgeline::cpu
