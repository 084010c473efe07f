// Two-dimensional windows on tensors, which copies and elementwise programs work on.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/view.h"

namespace ridgeline::cpu {

// Strides are in elements.
struct Port {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;
};

// Where `view` lies for a patch of a nest, in which it is operand `operand`.
Port port_at(const View& view, const LoopNest& nest, size_t operand, int64_t row, int64_t column);

// On the calling thread. An element has `width` bytes.
void copy_rectangle(const Port& from, const Port& to, int64_t rows, int64_t columns, int64_t width);

}  // namespace ridgeline::cpu
