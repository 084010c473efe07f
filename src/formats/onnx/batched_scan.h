// The Scan of opset 8, whose inputs all have a batch axis and whose sequences may differ in length.
// It is a Scan along the batch around one of today's.
#pragma once

#include <memory>
#include <vector>

#include "formats/onnx/dynamic.h"

namespace ridgeline::onnx {

// The body of the outer Scan. It takes one sample of each of the node's operands, and the captured
// values. `inner` is the node read as if it had no batch, and `attributes` are the inner Scan's.
std::shared_ptr<const Model> scan_of_sample(const FileNode& node, const DynamicNode& inner,
                                            std::vector<FileAttribute> attributes);

}  // namespace ridgeline::onnx
