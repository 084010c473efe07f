// The parts of import_graph() that importing a segment shares.
#pragma once

#include <vector>

#include "formats/onnx/model.h"
#include "graph/builder.h"

namespace ridgeline::onnx {

// Indices into Model::values. Throws InputError for an unknown name.
std::vector<int> output_ids(const Model& model, const ImportOptions& options);

// Throws UnsupportedError with all the operators that are missing, in subgraphs too.
void check_supported(const std::vector<const FileNode*>& needed, const NodeHandler* handler);

// Adds what stands for the node, and enters its outputs in `values`, which is indexed like
// Model::values. An If whose condition is known becomes the nodes of that branch.
void import_node(Builder& builder, const FileNode& node, NodeHandler* handler,
                 std::vector<Value*>& values);

// Adds the nodes of a subgraph, and returns its outputs. Throws NeedsSegments if it cannot.
std::vector<Value*> inline_graph(Builder& builder, const Model& graph, std::vector<Value*> inputs,
                                 NodeHandler* handler);

}  // namespace ridgeline::onnx
