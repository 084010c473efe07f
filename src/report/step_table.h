// The steps of a report as tables for a terminal.
#pragma once

#include <span>
#include <string>

#include "report/folding.h"

namespace ridgeline {

// The first `rows` groups, cut to `width` columns, and a line on the others.
std::string top_steps_table(const Report& report, std::span<const StepGroup> groups, size_t rows,
                            size_t width);

// Each step in order, with its notes and nothing cut short.
std::string every_step_table(const Report& report);

}  // namespace ridgeline
