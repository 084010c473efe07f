// What a report says in words. The terminal view and the page both show these, so they agree.
// Nothing here is escaped yet.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/folding.h"

namespace ridgeline {

struct Fact {
  std::string name;
  std::string value;
};

// The file's name, with its folder where the name alone is generic.
std::string model_name(const Report& report);

// "h100-sxm", or "4 x h100-sxm" for a model that is split.
std::string device_name(const Report& report);

// Whether it fits, how long it takes and what bounds it.
std::string verdict_of(const Report& report);

// Sizes, times, bounds, memory, and what a language model adds.
std::vector<Fact> facts_of(const Report& report);

// The measured or predicted time, or else the floor.
double seconds_of(const Report& report);

// The part of the floor that lies in steps bound by memory.
double memory_share(const Report& report);

// "memory" or "compute", whichever bounds more of the floor.
std::string_view bound_text(const Report& report);

// The units that the steps are costed at, the one with the most time of compute first.
std::vector<ComputeUnit> units_of(const Report& report);

// The FLOP/s at which a step on that unit is costed.
double peak_of(const Report& report, ComputeUnit unit);

bool has_fp4_activations(const Report& report);
size_t steps_without_kernel(const Report& report);

std::string format_size(uint64_t bytes);

// Three digits, or all of a whole number's: "7.25", "215", "5026".
std::string format_rate(double rate);

}  // namespace ridgeline
