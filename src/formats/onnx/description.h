// Reads the fields of a model that are meant for people.
#pragma once

#include <string_view>

#include "ridgeline/model_description.h"

namespace ridgeline::onnx {

// From the bytes of a ModelProto and of its GraphProto. Malformed ones throw as Message does.
ModelDescription parse_description(std::string_view model, std::string_view graph);

}  // namespace ridgeline::onnx
