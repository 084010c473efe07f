// The device's class, resolved for the model of a plan.
#pragma once

#include "plan/plan.h"

namespace ridgeline {

// `exec` has the file's nodes that a step covers, in the plan's order.
Resolved resolve_plan(const Plan& plan);

}  // namespace ridgeline
