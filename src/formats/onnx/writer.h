// Serialises the parts of an ONNX model. Each result is one protobuf message, which the reader
// turns back into what it was given.
#pragma once

#include <string>

#include "formats/onnx/model.h"

namespace ridgeline::onnx {

std::string write_declaration(const Declaration& declaration);  // A ValueInfoProto.
std::string write_tensor(const Initializer& tensor);
std::string write_node(const FileNode& node);
std::string write_graph(const FileGraph& graph, const std::string& name);
std::string write_opset(const std::string& domain, int64_t version);

// A model that imports, for each domain, the newest opset among the graph's nodes.
std::string write_model(const FileGraph& graph, const std::string& name);

}  // namespace ridgeline::onnx
