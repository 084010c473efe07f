// How a step's arithmetic runs on the plan's device. The report's execution column, its costs and
// its line on FP4 all come from here, so they cannot disagree.
#pragma once

#include <optional>

#include "plan/plan.h"

namespace ridgeline {

struct ChainFormats {
  DType activations = DType::kUndefined;
  DType weights = DType::kUndefined;
  const Node* reader = nullptr;  // The first node that reads a weight; null if none does.
  bool tf32 = false;             // Whether float32 activations are rounded to that.

  // The unit that is made for these activations.
  ComputeUnit unit() const;
};

// A weight is any constant but a scalar, a mask of bools or indices.
ChainFormats formats_of(const Chain& chain);

struct StepVerdict {
  std::optional<Exec> exec;   // Nothing where the step reads no weight.
  ComputeUnit unit;           // What it is costed at; `exec` has the same.
  ComputeUnit hardware_unit;  // What it would be if every unit had a kernel.
};

StepVerdict verdict_of(const Step& step, const Device& device);

}  // namespace ridgeline
