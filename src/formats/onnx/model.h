// An ONNX model as the reader leaves it: one flat list of nodes in an order that can be run, with
// local functions inlined and names resolved. Large tensors stay in the file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "formats/onnx/import.h"
#include "graph/constant.h"

namespace ridgeline::onnx {

inline constexpr int kOldestOpset = 7;
inline constexpr int kNewestOpset = 29;

// In place of an index: an optional input or output that is left out, or no producer.
inline constexpr int kAbsent = -1;

class Storage;
struct FileGraph;

// A part of the model's file, valid as long as Model::storage.
struct FileBytes {
  std::string_view bytes;
};

// The version of each domain. ONNX's own is "".
using Opsets = std::map<std::string, int64_t>;

struct FileAttribute {
  // The first stands for the kinds that no supported operator takes.
  using Content =
      std::variant<std::monostate, int64_t, double, std::string, Sizes, std::vector<double>,
                   Constant::Pointer, std::shared_ptr<const FileGraph>, std::vector<std::string>,
                   FileBytes>;

  std::string name;
  std::string reference;                   // In a function: the caller's attribute to use.
  std::shared_ptr<const Content> content;  // Shared between the calls of a function.
};

struct FileNode {
  std::string name;
  std::string type;
  std::string domain;
  std::string overload;
  int64_t opset = 0;  // Of its domain; 0 if the model imports none.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<FileAttribute> attributes;

  // Indices into Model::values.
  std::vector<int> input_ids;
  std::vector<int> output_ids;

  // "Relu", or with its domain, "com.microsoft.Gelu".
  std::string op() const { return domain.empty() ? type : domain + "." + type; }
};

struct Initializer {
  std::string name;
  Constant::Pointer constant;
};

struct FileGraph {
  std::vector<FileNode> nodes;
  std::vector<Initializer> initializers;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
};

struct FileValue {
  std::string name;
  int producer = kAbsent;
  Constant::Pointer initializer;
};

struct Model {
  Signature signature;
  std::vector<FileNode> nodes;    // Each has a name of its own.
  std::vector<FileValue> values;  // The signature's inputs come first.
  std::unordered_map<std::string, int> value_ids;
  std::shared_ptr<const Storage> storage;  // Null for one that was put together in memory.
};

}  // namespace ridgeline::onnx
