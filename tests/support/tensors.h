// Seeded tensors, and comparisons between them.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>

#include "base/sizes.h"
#include "ridgeline/tensor.h"

namespace ridgeline::testing {

// Uniform in [low, high); rounded down for integers and bools.
Tensor random_tensor(DType dtype, Sizes shape, uint32_t seed, double low = -1, double high = 1);

inline Tensor random_floats(Sizes shape, uint32_t seed) {
  return random_tensor(DType::kFloat32, std::move(shape), seed);
}

// Types and shapes agree, NaNs and infinities match, and every other element is within `tolerance`
// times the largest expected magnitude.
::testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance);

::testing::AssertionResult has_same_bits(const Tensor& actual, const Tensor& expected);

}  // namespace ridgeline::testing
