// Just enough of a writer to spell small ONNX models. Each function gives one protobuf field, and a
// message is the concatenation of its fields.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/sizes.h"
#include "ridgeline/tensor.h"

namespace ridgeline::testing::proto {

std::string number(uint32_t field, int64_t value);
std::string bytes(uint32_t field, const std::string& value);

// Fields of a node.
std::string attribute(const std::string& name, int64_t value);
std::string list_attribute(const std::string& name, const Sizes& values);
std::string graph_attribute(const std::string& name, const std::string& graph);

// Fields of a graph. A dimension is a name or a number; an input without any has no rank.
std::string node(const std::string& type, const std::vector<std::string>& inputs,
                 const std::string& output, const std::string& attributes = "");
std::string input(const std::string& name, DType dtype, const std::vector<std::string>& dims);
std::string initializer(const std::string& name, const Tensor& tensor);
std::string integers(const std::string& name, const Sizes& values);

// A whole model, whose output is "y".
std::string model(const std::string& graph);

}  // namespace ridgeline::testing::proto
