// What `ridgeline solve` was told.
#pragma once

#include <string>
#include <vector>

#include "ridgeline/solver.h"

namespace ridgeline::cli {

struct SolveArguments {
  std::string x;  // These four are paths, empty if not given.
  std::string b;
  std::string y;
  std::string weights;
  double ridge = 0;
  bool intercept = false;
  bool explain = false;
  bool bench = false;
  std::vector<std::string> cells;  // LABEL=NxP
  SolverOptions options;
};

}  // namespace ridgeline::cli
