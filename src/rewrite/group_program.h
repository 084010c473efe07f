// Writes a set of elementwise nodes as one Program.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace ridgeline::rewriting {

struct GroupProgram {
  Program program;
  std::vector<Value*> inputs;
  std::vector<Value*>
      outputs;  // The last member's result, then the others that are needed outside.
};

// Whether a program holds the value itself, instead of reading it.
bool is_literal(const Value& value);

// `members` have one shape and are in the graph's order.
GroupProgram program_of(std::span<Node* const> members);

}  // namespace ridgeline::rewriting
