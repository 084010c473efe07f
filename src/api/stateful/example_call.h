// The call with a State that explain() looks at.
#pragma once

#include "api/workload.h"

namespace ridgeline::stateful {

struct StatefulExample {
  BoundCall call;  // It holds the caches.
  BoundDims dims;
};

// For a workload that has a past. Only a call `to_run` takes memory for its caches.
StatefulExample example_with_state(const Engine& engine, const Workload& workload, bool to_run);

}  // namespace ridgeline::stateful
