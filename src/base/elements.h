// Reading and making tensors of any storable type through doubles or 64-bit integers.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/sizes.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

std::vector<double> to_doubles(const Tensor& tensor);

// For integer and bool tensors. Throws ModelError for any other.
std::vector<int64_t> to_integers(const Tensor& tensor);

// `values` fills the shape, or is one value to repeat. Each must be in the range of `dtype`.
Tensor from_doubles(DType dtype, Sizes shape, std::span<const double> values);
Tensor from_integers(DType dtype, Sizes shape, std::span<const int64_t> values);

}  // namespace ridgeline
