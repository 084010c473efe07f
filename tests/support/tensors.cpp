#include "support/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "base/dtype.h"
#include "base/elements.h"

namespace ridgeline::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Tensor random_tensor(DType dtype, Sizes shape, uint32_t seed, double low, double high) {
  std::minstd_rand random(seed * 2654435761U + 1);
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    value = low + (high - low) * static_cast<double>(random()) / std::minstd_rand::modulus;
    if (!is_float(dtype)) value = std::floor(value);
  }
  return from_doubles(dtype, std::move(shape), values);
}

AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return AssertionFailure() << "got " << dtype_name(actual.dtype())
                              << format_sizes(actual.shape()) << ", expected "
                              << dtype_name(expected.dtype()) << format_sizes(expected.shape());
  }
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> want = to_doubles(expected);
  double scale = 0;
  for (const double value : want) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  for (size_t i = 0; i < want.size(); ++i) {
    const bool same = got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    if (!same && !(std::abs(got[i] - want[i]) <= tolerance * scale)) {
      return AssertionFailure() << "element " << i << " of " << format_sizes(actual.shape())
                                << " is " << got[i] << ", expected " << want[i];
    }
  }
  return AssertionSuccess();
}

AssertionResult has_same_bits(const Tensor& actual, const Tensor& expected) {
  AssertionResult equal = is_close(actual, expected, 0);
  if (!equal || actual.size() == 0) return equal;
  // Equal values differ in bits only as zeros of either sign. A NaN's payload is no promise.
  const std::vector<double> got = to_doubles(actual);
  const std::vector<double> want = to_doubles(expected);
  for (size_t i = 0; i < want.size(); ++i) {
    if (want[i] == 0 && std::signbit(got[i]) != std::signbit(want[i])) {
      return AssertionFailure() << "element " << i << " is a zero of the other sign";
    }
  }
  // Wide integers may round to the same double.
  if (is_float(actual.dtype()) ||
      std::memcmp(actual.data(), expected.data(), actual.byte_size()) == 0) {
    return equal;
  }
  return AssertionFailure() << "the integers differ in their lowest bits";
}

}  // namespace ridgeline::testing
