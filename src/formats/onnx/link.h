// Resolves the names in a parsed model, and sorts its nodes so that values are made before use.
#pragma once

#include "formats/onnx/model_proto.h"

namespace ridgeline::onnx {

// Before this version every initializer had to be listed as an input, and none could be fed.
inline constexpr int64_t kFirstIrWithDefaults = 4;

// Nodes that are in order keep it. Throws ModelError for a cycle, and for a value that is defined
// twice or never.
Model link_model(ModelProto proto);

// The same for nodes that already have their opsets and names of their own, and call no function.
Model link_flat_model(ModelProto proto);

}  // namespace ridgeline::onnx
