// Turns a TensorProto into a constant. Its size is checked at once; a small one is copied, and a
// large one is read only when it is evaluated.
#pragma once

#include <cstdint>
#include <string_view>

#include "formats/onnx/model.h"
#include "formats/onnx/storage.h"

namespace ridgeline::onnx {

// `bytes` lie within storage.model().
Initializer parse_tensor(std::string_view bytes, Storage& storage);

// kUndefined for a number that ONNX does not define.
DType dtype_from_code(int64_t code);

// Throws UnsupportedError unless a value can have the type.
void expect_storable(DType dtype);

}  // namespace ridgeline::onnx
