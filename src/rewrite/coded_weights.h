// Rules for weights that stay in their file's codes. See graph/coded_weight.h.
#pragma once

#include <span>

#include "rewrite/rules.h"

namespace ridgeline::rewriting {

// Gives each MatMul and Gather its quantised or 16-bit weight as one constant that keeps the codes.
std::span<const Rule> coded_rules();

// Spells out each Dequantize that nothing has absorbed, so that it can join an elementwise group.
std::span<const Rule> leftover_dequantize_rules();

}  // namespace ridgeline::rewriting
