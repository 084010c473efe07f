// What a plan's weights take once its kernels have packed them: panels are padded, and Winograd's
// filters are up to four times the file's. The kernels' own loading code is asked, but packs
// nothing, so no weight is read.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/plan.h"

namespace ridgeline {

struct PackedWeights {
  uint64_t bytes = 0;           // Of every constant, each form of it counted once.
  std::vector<int64_t> growth;  // For each step, what packing adds to the weights that it reads.
};

PackedWeights packed_weights(const Plan& plan);

}  // namespace ridgeline
