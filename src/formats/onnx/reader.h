// Parses ONNX files. Large tensors stay views of the mapped file.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "ridgeline/tensor.h"

namespace ridgeline::onnx {

struct Model;

// Each throws ModelError with the file, the cause and the remedy.
std::shared_ptr<const Model> read_model(const std::filesystem::path& path);
std::shared_ptr<const Model> parse_model(std::string bytes);

// A serialised TensorProto, as in ONNX's test data. Throws InputError.
Tensor read_tensor(const std::filesystem::path& path);

}  // namespace ridgeline::onnx
