// The operators that only move elements, on strings. They are expanded as ever, on the strings'
// codes (see ops/text/string_codes.h).
#pragma once

#include <functional>
#include <vector>

#include "formats/onnx/expansion.h"

namespace ridgeline::onnx {

// `expand` expands the node on the inputs that it is given. Throws UnsupportedError if the node
// does more than move elements, and ModelError if it mixes strings with numbers.
Outputs move_strings(Builder& builder, const FileNode& node, std::vector<Value*> inputs,
                     const std::function<Outputs(std::vector<Value*>)>& expand);

}  // namespace ridgeline::onnx
