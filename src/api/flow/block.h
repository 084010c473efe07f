// The model's graph or one of its subgraphs, with the segments that have been planned for it. Which
// segment comes next depends on the nodes that are left and on the facts of what they read, so two
// paths through a model share the segments on which they agree. Any number of runs may use one.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "api/flow/symbols.h"
#include "formats/onnx/dynamic.h"

namespace ridgeline {

class Engine;
class Variant;

namespace flow {

class Block;
class Walk;
struct Stage;

// Runs a node between segments, and gives at least its outputs. An input that is left out has no
// fact.
using NodeRunner = std::function<std::vector<Held>(Walk& walk, std::span<const Held> inputs)>;

struct PlannedSegment {
  onnx::Segment cut;
  std::shared_ptr<const Variant> variant;  // Null if it computes nothing.
  Assumptions assumptions;
  std::vector<std::string> symbols;  // Those of its facts.
  std::vector<NodeRunner> runners;   // For each of its dynamic nodes.
  Stage* next = nullptr;             // Null after the last.
};

// The nodes that are left, and the segments that start there.
struct Stage {
  std::vector<const onnx::FileNode*> nodes;
  std::list<std::shared_ptr<const PlannedSegment>> segments;  // The most recently used first.
};

// A node with subgraphs, or with sizes from data.
struct Dynamic {
  const onnx::FileNode& node;
  onnx::DynamicNode form;
  std::vector<std::unique_ptr<Block>> bodies;
};

class Block {
 public:
  // The engine and the model must outlive it. `scope` keeps its symbols apart from other blocks'.
  Block(const Engine& engine, const onnx::Model& model, const onnx::ImportOptions& options,
        std::string scope);

  const onnx::Model& model() const { return model_; }
  const std::string& scope() const { return scope_; }
  const std::vector<int>& outputs() const { return outputs_; }

  // An entry for each value of the model, with the initializers filled in.
  const std::vector<Held>& initial_values() const { return initial_values_; }

  // The places of the inputs that the outputs depend on.
  const std::vector<size_t>& used_inputs() const { return used_inputs_; }

  Stage* first() const { return first_; }

  // Plans it if no known segment fits.
  std::shared_ptr<const PlannedSegment> segment(Stage& stage, std::span<const Held> values);

 private:
  std::shared_ptr<PlannedSegment> plan(const Stage& stage, std::span<const Held> values) const;
  NodeRunner runner_of(const onnx::FileNode& node) const;
  Stage* stage_of(const std::vector<const onnx::FileNode*>& nodes);

  const Engine& engine_;
  const onnx::Model& model_;
  std::string scope_;
  std::vector<int> outputs_;
  std::vector<size_t> used_inputs_;
  std::vector<Held> initial_values_;
  std::map<const onnx::FileNode*, Dynamic> dynamic_;
  std::mutex mutex_;  // For the stages and their lists.
  std::map<std::vector<const onnx::FileNode*>, Stage> stages_;
  int64_t staged_nodes_ = 0;
  Stage* first_ = nullptr;
};

}  // namespace flow
}  // namespace ridgeline
