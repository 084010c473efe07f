// The first part of placement: while a model is imported, the added providers are offered its nodes
// in order of priority. A claimed node stays opaque, so no rewrite looks inside it, and is pinned
// to its kernel. The planner gives the rest to the device's own providers.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "formats/onnx/import.h"
#include "plan/planner.h"
#include "runtime/added_provider.h"

namespace ridgeline {

class Claims : public onnx::NodeHandler {
 public:
  // It adds to `options.pins`, and keeps both references. Without `options.optimize`, only nodes
  // that have no reference kernel are offered.
  Claims(const AddedProviders& providers, PlanOptions& options)
      : providers_(providers), options_(options) {}

  bool wants(const onnx::FileNode& node) const override;
  Node* take(const onnx::FileNode& node, const std::vector<Value*>& inputs, bool is_known,
             Graph& graph) override;

  // The provider that claimed the node, or null.
  const AddedProvider* owner(const onnx::FileNode& node) const;

 private:
  const AddedProviders& providers_;
  PlanOptions& options_;
  std::unordered_map<const onnx::FileNode*, const AddedProvider*> owners_;
};

// Appends a node that stands for one of the file's. Inputs that are null are left out.
Node* add_opaque(Graph& graph, const onnx::FileNode& node, std::vector<Value*> inputs,
                 const std::vector<Type>& outputs);

// Throws ModelError unless a node's output can have the type, and assumes its sizes not negative.
void expect_usable(const Type& type, Assumptions& assumptions);

}  // namespace ridgeline
