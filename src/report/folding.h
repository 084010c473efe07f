// A report's steps as people read them: each with one name and one time, and those that repeat
// from layer to layer folded into a group.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/report.h"

namespace ridgeline {

// The best knowledge of time that a report has.
enum class Basis : uint8_t { kFloor, kPredicted, kMeasured };

Basis basis_of(const Report& report);

// "floor", "predicted time" or "measured time".
std::string_view to_string(Basis basis);

struct StepGroup {
  std::vector<size_t> steps;  // In order. They differ only in their names and measured times.
  std::string name;           // Printable. A `*` stands for what differs between the steps.

  // Sums over the steps.
  double flops = 0;
  double bytes = 0;
  double floor_seconds = 0;
  double predicted_seconds = 0;
  double measured_seconds = 0;
  double seconds = 0;  // The one of those three that the report's basis names.
};

// A group for each step, in order.
std::vector<StepGroup> single_steps(const Report& report);

// Steps with the same kernel, shapes, cost and place in a layer together, the longest group first.
std::vector<StepGroup> folded_steps(const Report& report);

// Makes names fit: by dropping the start and the end that they share, by abbreviating their words,
// and at last by dropping their middles.
void shorten(std::vector<std::string>& names, size_t width);

// Whether it tells where in the model a node is, as "node_MatMul_147" does not.
bool is_nested(std::string_view name);

bool has_kernel(const StepReport& step);
bool is_memory_bound(const StepReport& step);

// "memory" or "compute".
std::string_view bound_text(const StepReport& step);

// Such as "native fp32"; empty for a step that reads no weight.
std::string exec_text(const StepReport& step);

// The kernel's id without its instructions and program. Without a kernel, the operators in
// brackets.
std::string short_kernel(const StepReport& step);

// The shape of its first output: "8x128x768".
std::string short_shape(const StepReport& step);

// Why it falls back, and what else it stores.
std::vector<std::string> notes_of(const StepReport& step);

}  // namespace ridgeline
