// Expands an ONNX model into a graph of core operators.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "ridgeline/error.h"

namespace ridgeline::onnx {

struct Model;

// An input or output, as the file declares it. A named dimension is the symbol of that name. An
// unnamed, negative or "?" one is a symbol of its own, called like "x[0]".
struct Declaration {
  std::string name;
  Type type;
  bool has_default = false;  // An input that is also an initializer.
};

struct Signature {
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;  // Hints only.
  std::map<std::string, std::string> metadata;
};

Signature signature_of(const Model& model);

// What a graph may take for granted, beyond the file.
struct ImportOptions {
  // Any named values. Nodes that they do not depend on are not looked at. Default: the file's.
  std::optional<std::vector<std::string>> outputs;

  // Inputs with a default that the call feeds. The others are constants.
  std::set<std::string> overridden;

  // Shapes that replace the declared ones.
  std::map<std::string, Shape> shapes;

  // Inputs whose contents are fixed. They become constants, and are no inputs of the graph.
  std::map<std::string, Tensor> values;
};

// The graph cannot be built until a call says more: an input has no declared rank, or a shape or an
// axis depends on an input's contents or on sizes in a way that no Dim expresses.
class NeedsInputs : public Error {
 public:
  NeedsInputs(std::string message, std::set<std::string> values)
      : Error(std::move(message)), values_(std::move(values)) {}

  // The inputs to add to ImportOptions::values. If empty, constant shapes are what it needs.
  const std::set<std::string>& values() const { return values_; }

 private:
  std::set<std::string> values_;
};

// The graph's inputs are in the file's order, and are those that the outputs depend on. Constants
// keep the model alive. Throws ModelError, NeedsInputs, InputError for an unknown output name, or
// UnsupportedError with all the unsupported operators at once.
Graph import_graph(const std::shared_ptr<const Model>& model, const ImportOptions& options = {});

}  // namespace ridgeline::onnx
