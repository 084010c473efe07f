// Every operator, by name.
#pragma once

#include <string_view>
#include <vector>

#include "graph/op.h"

namespace ridgeline::ops {

// Stands for a node that the importer does not know; text "domain" and "type". It has no shape rule
// and no evaluation, and is refused when planning unless a provider claims it.
extern const Op kOpaque;

// Adds an operator, which must outlive every graph. Throws Error if its name is taken.
void register_op(const Op& op);

// Null if there is none.
const Op* find_op(std::string_view name);

// The core operators, then the registered ones.
std::vector<const Op*> all_ops();

}  // namespace ridgeline::ops
