// What a plan holds in place of a kernel that the device lacks, so that it can still be costed. A
// stand-in takes any strides and needs no scratch, as the best kernel might, and never runs.
#pragma once

#include "plan/plan.h"

namespace ridgeline {

const Kernel& stand_in();

// Gives a step of the stand-in its name and provider, and marks it as having no path.
void mark_stand_in(Step& step, const Device& device);

}  // namespace ridgeline
