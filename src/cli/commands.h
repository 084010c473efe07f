// The commands. Each calls the library and returns what to print.
#pragma once

#include <string>

#include "cli/arguments.h"

namespace ridgeline::cli {

struct Outcome {
  std::string text;
  bool ok = true;
};

Outcome run_command(const Arguments& arguments);
Outcome bench_command(const Arguments& arguments);
Outcome check_command(const Arguments& arguments);
Outcome explain_command(const Arguments& arguments);
Outcome generate_command(const Arguments& arguments);
Outcome compile_command(const Arguments& arguments);
Outcome calibrate_command(const Arguments& arguments);
Outcome solve_command(const Arguments& arguments);
Outcome operators_command(const Arguments& arguments);
Outcome kernels_command(const Arguments& arguments);
Outcome devices_command(const Arguments& arguments);

}  // namespace ridgeline::cli
