// The solver's bookkeeping on the host, all of it linear in the length of a vector. A set of k
// vectors is a float64 tensor of k rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/sizes.h"
#include "ridgeline/tensor.h"

namespace ridgeline::solver {

using Values = std::span<const double>;

Tensor filled(Sizes shape, double value);
Tensor tensor_of(Values values);

inline int64_t count_of(const Tensor& vectors) { return vectors.shape()[0]; }
std::span<double> row(const Tensor& vectors, int64_t index);

// Each vector times `factors`, element by element.
Tensor scaled(const Tensor& vectors, Values factors);

// The error of these two barely grows with the length.
double dot(Values a, Values b);
double sum(Values values);

// Neither overflows nor underflows. NaN if any value is.
double norm(Values values);

double largest_magnitude(Values values);
bool all_finite(Values values);

// to += factor · from
void add_scaled(std::span<double> to, double factor, Values from);

// The power of two that brings `value` into [1, 2), which scales without rounding. 1 for 0.
double unit_scale(double value);

// Brings each vector's largest element to about 1, and returns the factors that undo that.
std::vector<double> normalise(const Tensor& vectors);
void multiply_rows(const Tensor& vectors, Values factors);

}  // namespace ridgeline::solver
