// Walks over the whole graph. Each stops at the editor's limit.
#pragma once

#include <span>

#include "rewrite/editor.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {

void remove_unused(Editor& editor);

// Tries the rules at each node in order, new nodes included, and merges duplicates on the way.
void sweep(Editor& editor, std::span<const Rule> rules);

// Turns the projections of one input, such as Q, K and V, into one wider MatMul.
void merge_matmuls(Editor& editor);

// Puts every elementwise node into an Elementwise group.
void group_elementwise(Editor& editor);

}  // namespace ridgeline::rewriting
