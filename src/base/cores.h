// How many threads are worth running.
#pragma once

namespace ridgeline {

// The physical cores in the affinity mask, held to the control group's quota. At least 1.
int count_usable_cores();

// What that last gave in this process, at no cost.
int usable_cores();

}  // namespace ridgeline
