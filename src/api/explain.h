// The report on the plan that an engine uses for a workload.
#pragma once

#include "api/engine.h"

namespace ridgeline {

// To measure, the engine must have loaded its weights.
Report explain_call(const Engine& engine, const Workload& workload, bool measure);

}  // namespace ridgeline
