// Gets back the model that was compiled, from the payloads alone.
#pragma once

#include <memory>

#include "runtime/compiled/consume.h"

namespace ridgeline::compiled {

// `consumed.file` with each context's source graph inlined. Nodes and values keep their names where
// those are free, and no weight is read. A large default that a node leaves out becomes an input
// again. Throws ModelError.
std::shared_ptr<const onnx::Model> source_model(const Consumed& consumed);

}  // namespace ridgeline::compiled
