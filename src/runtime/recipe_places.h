// How the inputs of a folded constant can be had back from its elements.
#pragma once

#include <vector>

#include "base/permutation.h"
#include "graph/constant.h"

namespace ridgeline {

// For each input of the constant's recipe, where it lies in the constant. None unless the operator
// keeps every element.
std::vector<StridedBlock> places_of_inputs(const Constant& constant);

}  // namespace ridgeline
