// Adds nodes to a graph: applies the shape rule, and notes what is known of each result's contents.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace ridgeline {

class Builder {
 public:
  // Appends to the graph.
  explicit Builder(Graph& graph) : graph_(graph) {}

  // Inserts ahead of `node`, on behalf of the same nodes of the file.
  Builder(Graph& graph, Node& node) : graph_(graph), before_(&node), origins_(node.origins) {}

  Graph& graph() const { return graph_; }
  Assumptions& assumptions() const { return graph_.assumptions(); }

  // The file's nodes that the following nodes stand for.
  void set_origins(std::vector<std::string> origins) { origins_ = std::move(origins); }

  // Throws ModelError, naming the node, if the shape rule refuses the inputs.
  Node* add_node(const Op& op, std::vector<Value*> inputs, Attributes attributes = {});

  // The same, returning the first output.
  Value* add(const Op& op, std::vector<Value*> inputs, Attributes attributes = {}) {
    return add_node(op, std::move(inputs), std::move(attributes))->output();
  }

  Value* constant(Constant::Pointer constant);
  Value* constant(Tensor tensor) { return constant(Constant::of(std::move(tensor))); }
  Value* scalar(DType dtype, double value);

 private:
  Graph& graph_;
  Node* before_ = nullptr;
  std::vector<std::string> origins_;
};

// Elements are tracked for integer and bool tensors of at most this size: shapes, axes and pads.
inline constexpr int64_t kMaxTrackedElements = 64;

// The result types that the node's operator gives for its inputs. Errors name the node.
std::vector<Type> infer_types(const Node& node, Assumptions& assumptions);

// The value's one element, if it has exactly one and that is cheap to know.
std::optional<double> scalar_of(const Value& value);

}  // namespace ridgeline
