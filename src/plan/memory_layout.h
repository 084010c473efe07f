// A plan at one set of shapes: concrete views, and a place in one arena for every buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "plan/plan.h"

namespace ridgeline {

struct MemoryLayout {
  struct StepLayout {
    std::vector<View> inputs;  // Their data pointers are null.
    std::vector<View> outputs;
    size_t scratch_bytes = 0;
    size_t scratch_offset = 0;
    bool has_work = false;  // Whether any output has an element.
  };

  Bindings bindings;
  std::vector<StepLayout> steps;
  std::vector<int64_t> slot_offsets;  // In bytes from the start of the slot's buffer.
  std::vector<size_t> buffer_bytes;
  std::vector<size_t> buffer_offsets;  // In the arena, for the buffers that live there.
  size_t arena_bytes = 0;
  size_t output_bytes = 0;
  std::map<const MemorySpace*, size_t> device_arena_bytes;  // Each device has an arena too.

  Operands operands(size_t step) const {
    return {steps[step].inputs, steps[step].outputs, bindings};
  }
};

// The graph's assumptions must hold for `bindings`.
MemoryLayout lay_out(const Plan& plan, const Bindings& bindings, int threads);

// The two halves of lay_out(): every size, and then a place in the arena for so many bytes.
MemoryLayout measure_layout(const Plan& plan, const Bindings& bindings, int threads);
void place_layout(const Plan& plan, int threads, MemoryLayout& layout);

}  // namespace ridgeline
