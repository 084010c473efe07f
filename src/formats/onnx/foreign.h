// Recognises the files that are most often mistaken for ONNX.
#pragma once

#include <optional>
#include <string_view>

namespace ridgeline::onnx {

// What the bytes look like and what to do about it, as the rest of a sentence about the file.
std::optional<std::string_view> describe_foreign_file(std::string_view bytes);

bool is_lfs_pointer(std::string_view bytes);

}  // namespace ridgeline::onnx
