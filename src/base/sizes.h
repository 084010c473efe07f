// Arithmetic on concrete shapes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ridgeline {

// A concrete shape, or its strides in elements.
using Sizes = std::vector<int64_t>;

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// Throws InputError for a negative size, and ResourceError past kMaxElements.
int64_t element_count(std::span<const int64_t> shape);

Sizes row_major_strides(std::span<const int64_t> shape);

// "[2, 3]"
std::string format_sizes(std::span<const int64_t> sizes);

}  // namespace ridgeline
