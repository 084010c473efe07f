// Parses a ModelProto into plain structures, field for field.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "formats/onnx/storage.h"

namespace ridgeline::onnx {

struct FileFunction {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<FileAttribute> defaults;
  std::vector<FileNode> nodes;
  Opsets opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  Opsets opsets;
  FileGraph graph;
  std::vector<FileFunction> functions;
  std::map<std::string, std::string> metadata;
  ModelDescription description;
};

// Throws protozero::exception for bytes that are not protobuf, and else Error.
ModelProto parse_model_proto(Storage& storage);

}  // namespace ridgeline::onnx
