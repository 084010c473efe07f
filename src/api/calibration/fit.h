// Finds the cost that best explains a kernel's measured steps.
#pragma once

#include <span>

#include "plan/prediction.h"

namespace ridgeline {

struct Sample {
  IdealSeconds ideal;
  double seconds;  // Positive.
};

// Minimises relative errors, with little weight on a sample that is far off. A figure on which the
// samples are silent stays at KernelCost's default.
KernelCost fit_cost(std::span<const Sample> samples);

}  // namespace ridgeline
