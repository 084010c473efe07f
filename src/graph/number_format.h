// How a weight, a cache or an activation is held, where that differs from the type that operators
// compute with. A graph's types stay the wide ones, so shape rules and reference evaluations see
// plain floats; kernels and costs look at the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/dtype.h"

namespace ridgeline {

// A row is the elements that one sum of a product runs over, or one entry of a table.
struct NumberFormat {
  static constexpr int64_t kWhole = 0;

  DType element = DType::kUndefined;
  DType scale = DType::kUndefined;       // Of each block; undefined if there are none.
  int64_t block = kWhole;                // Elements of a row that share a scale.
  int64_t block_rows = 1;                // Rows that share it.
  DType zero_point = DType::kUndefined;  // Of each block; undefined if it is symmetric.
  bool tensor_scale = false;             // One float32 for the whole tensor.

  // Of `rows` rows of `length` elements, with their scales and zero points.
  double bytes(int64_t rows, int64_t length) const;

  // "bf16", "nvfp4", "int4-g128"
  std::string name() const;

  // Nothing if it is none of named_formats().
  static std::optional<NumberFormat> named(std::string_view name);

  bool operator==(const NumberFormat&) const = default;
};

// "fp32", "bf16", "fp16", "fp8", "int8", "int4", "nvfp4" and "mxfp4".
std::vector<std::string> named_formats();

}  // namespace ridgeline
