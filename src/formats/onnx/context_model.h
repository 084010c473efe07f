// Writes the ONNX model that holds a compiled model's EPContext nodes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/onnx/model.h"

namespace ridgeline::onnx {

// The file is `head`, then any embedded payload, then `tail`.
struct ContextModel {
  std::string head;
  std::string tail;
};

// `source` is the file that was compiled. Its metadata, opsets, descriptions and declarations are
// carried over as they are. With `embedded_size`, the first node gets the attribute that holds the
// payload, at a multiple of `alignment` in the file. Throws UnsupportedError past protobuf's 2 GB.
ContextModel write_context_model(std::string_view source, const FileGraph& graph,
                                 std::optional<uint64_t> embedded_size, uint64_t alignment);

}  // namespace ridgeline::onnx
