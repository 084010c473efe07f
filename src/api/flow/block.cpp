#include "api/flow/block.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "api/engine.h"
#include "api/flow/walk.h"
#include "base/fail.h"
#include "base/os/fork.h"
#include "formats/onnx/import_node.h"
#include "formats/onnx/sequences.h"

namespace ridgeline::flow {
namespace {

// One stage needs several where a size is sometimes 0 or 1, or a loop's first pass differs.
constexpr size_t kMaxSegments = 32;

// Each stage lists all the nodes that are left, so a long chain of them costs its square.
constexpr int64_t kMaxStagedNodes = 4'000'000;

bool fits(const PlannedSegment& segment, std::span<const Held> values) {
  return std::ranges::all_of(segment.cut.reads, [&](const onnx::Segment::Read& read) {
    const onnx::FactPointer& fact = values[read.id].fact;
    return fact == read.fact || (fact && read.fact && *fact == *read.fact);
  });
}

std::vector<std::string> symbols_of(const onnx::Segment& segment) {
  std::set<std::string> names;
  for (const auto& [id, fact] : segment.reads) {
    if (fact == nullptr || !fact->type.is_tensor()) continue;
    for (const Dim& dim : fact->elements ? *fact->elements : fact->type.shape) {
      dim.collect_symbols(names);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

Block::Block(const Engine& engine, const onnx::Model& model, const onnx::ImportOptions& options,
             std::string scope)
    : engine_(engine),
      model_(model),
      scope_(std::move(scope)),
      outputs_(onnx::output_ids(model, options)),
      initial_values_(model.values.size()) {
  const std::vector<const onnx::FileNode*> nodes = onnx::needed_nodes(model, options);
  std::set<int> used(outputs_.begin(), outputs_.end());
  for (const onnx::FileNode* node : nodes) {
    used.insert(node->input_ids.begin(), node->input_ids.end());
    if (!onnx::is_dynamic(*node)) continue;
    Dynamic dynamic{*node, onnx::read_dynamic(*node)};
    for (const auto& body : dynamic.form.bodies) {
      dynamic.bodies.push_back(
          std::make_unique<Block>(engine, *body, onnx::ImportOptions{}, node->name + "/"));
    }
    dynamic_.emplace(node, std::move(dynamic));
  }
  used.erase(onnx::kAbsent);
  for (const int id : used) {
    if (const Constant::Pointer& weight = model.values[id].initializer) {
      initial_values_[id].fact = onnx::fact_of(weight);
    } else if (id < std::ssize(model.signature.inputs)) {
      used_inputs_.push_back(id);
    }
  }
  first_ = stage_of(nodes);
}

Stage* Block::stage_of(const std::vector<const onnx::FileNode*>& nodes) {
  if (nodes.empty()) return nullptr;
  if (const auto known = stages_.find(nodes); known != stages_.end()) return &known->second;
  if (staged_nodes_ + std::ssize(nodes) > kMaxStagedNodes) {
    fail<ModelError>("it has too many segments, past the limit of {} nodes in all; split the model",
                     kMaxStagedNodes);
  }
  staged_nodes_ += std::ssize(nodes);
  return &stages_.emplace(nodes, Stage{nodes}).first->second;
}

NodeRunner Block::runner_of(const onnx::FileNode& node) const {
  if (const auto found = dynamic_.find(&node); found != dynamic_.end()) {
    return [&dynamic = found->second](Walk& walk, std::span<const Held> inputs) {
      return (dynamic.bodies.empty() ? run_data_sized : run_control)(walk, dynamic, inputs);
    };
  }
  try {
    return onnx::is_sequence_operator(node) ? sequence_runner(node) : eager_runner(node);
  } catch (Error& error) {
    error.add_context(fmt::format("node '{}' ({})", node.name, node.type));
    throw;
  }
}

std::shared_ptr<PlannedSegment> Block::plan(const Stage& stage,
                                            std::span<const Held> values) const {
  std::vector<onnx::FactPointer> facts(values.size());
  std::ranges::transform(values, facts.begin(), &Held::fact);
  auto planned = std::make_shared<PlannedSegment>();
  planned->variant = engine_.plan_segment([&](onnx::NodeHandler& handler) {
    Graph graph =
        onnx::import_segment(model_, stage.nodes, outputs_, facts, &handler, planned->cut);
    planned->assumptions = graph.assumptions();
    return graph;
  });
  if (planned->variant) planned->assumptions = planned->variant->plan->graph.assumptions();
  planned->symbols = symbols_of(planned->cut);
  for (const onnx::FileNode* node : planned->cut.dynamic)
    planned->runners.push_back(runner_of(*node));
  return planned;
}

std::shared_ptr<const PlannedSegment> Block::segment(Stage& stage, std::span<const Held> values) {
  auto& known = stage.segments;
  {
    const os::Lock lock(mutex_);
    const auto found =
        std::ranges::find_if(known, [&](const auto& segment) { return fits(*segment, values); });
    if (found != known.end()) {
      known.splice(known.begin(), known, found);
      return *found;
    }
  }
  // Outside the lock, so that other runs go on.
  const std::shared_ptr<PlannedSegment> planned = plan(stage, values);
  const os::Lock lock(mutex_);
  if (planned->cut.error.empty()) planned->next = stage_of(planned->cut.rest);
  known.push_front(planned);
  if (known.size() > kMaxSegments) known.pop_back();
  return planned;
}

}  // namespace ridgeline::flow
