// How many threads can make progress at once.
#pragma once

namespace ridgeline {

// The physical cores in this process's affinity mask, held to its CPU quota. Read once, and again
// in the child of a fork. Two hardware threads of one core share its FMA units, so they count once.
int usable_cores();

}  // namespace ridgeline
