// Turns a Workload into the inputs of a call.
#pragma once

#include "api/engine.h"

namespace ridgeline {

struct ExampleCall {
  TensorMap inputs;
  BoundDims dims;
};

// An input that the workload does not give has a type and a shape, but no data.
ExampleCall outline_call(const Engine& engine, const Workload& workload);

// The same, with those inputs generated.
ExampleCall generate_call(const Engine& engine, const Workload& workload);

}  // namespace ridgeline
