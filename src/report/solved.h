// What `ridgeline solve` says of a solution that it saved.
#pragma once

#include <vector>

#include "report/saved_tensor.h"
#include "ridgeline/solver.h"

namespace ridgeline {

struct Solved {
  SolveInfo info;
  std::vector<SavedTensor> outputs;
};

std::string to_json(const Solved& solved);
std::string to_text(const Solved& solved);

}  // namespace ridgeline
