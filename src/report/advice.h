// What would help. Each piece of advice changes one figure of the report's steps, takes their
// floors again, and is given only if that saves enough to matter.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/folding.h"

namespace ridgeline {

// Sentences, not yet escaped: how to make it fit, and then by the part of the time at stake.
std::vector<std::string> advice_for(const Report& report, std::span<const StepGroup> groups);

}  // namespace ridgeline
