// One of a session's plans, with what it takes to call it. Most sessions have only the general
// one, for the shapes that the file declares; others are made for calls that this cannot serve.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/input_table.h"
#include "api/memory_budget.h"
#include "plan/plan.h"
#include "rewrite/rewrite.h"
#include "runtime/executable.h"

namespace ridgeline {

class Variant {
 public:
  Variant(std::shared_ptr<const Plan> made_plan, const InputTable& table);

  // For a segment, whose inputs are not the model's.
  explicit Variant(std::shared_ptr<const Plan> made_plan) : plan(std::move(made_plan)) {}

  // For each input of the graph, the index of its declaration.
  const std::vector<size_t>& inputs() const { return inputs_; }

  // The sizes of the symbols, or nothing if the plan cannot serve these shapes. No argument among
  // inputs() may be null.
  std::optional<Bindings> bind(const Arguments& arguments) const;

  std::shared_ptr<const Plan> plan;
  onnx::ImportOptions import_options;
  std::vector<AppliedRewrite> rewrites;
  std::unique_ptr<Executable> executable;  // Null if the plan is only to be explained.
  std::unique_ptr<Footprint> footprint;    // Null without a memory limit.

 private:
  struct SymbolicAxis {
    size_t input;
    size_t axis;
    std::string symbol;
  };

  std::vector<size_t> inputs_;
  std::vector<SymbolicAxis> axes_;
};

}  // namespace ridgeline
