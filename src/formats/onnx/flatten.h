// Replaces each call of a local function by the function's nodes, and closes each subgraph over the
// outer values that it uses (see kCaptures).
#pragma once

#include <vector>

#include "formats/onnx/model_proto.h"

namespace ridgeline::onnx {

// Takes the nodes out of the model's graph, and gives each its opset and a name of its own. An
// unnamed node is called like "Add_12", after its place in the file, and one from a function like
// "caller/Add_0". Throws ModelError for recursion, and past the limits.
std::vector<FileNode> flatten_nodes(ModelProto& model);

}  // namespace ridgeline::onnx
