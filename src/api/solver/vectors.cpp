#include "api/solver/vectors.h"

#include <algorithm>
#include <cmath>

namespace ridgeline::solver {
namespace {

template <class Term>
double pairwise_sum(size_t begin, size_t end, const Term& term) {
  constexpr size_t kChain = 32;
  if (end - begin > kChain) {
    const size_t middle = begin + (end - begin) / 2;
    return pairwise_sum(begin, middle, term) + pairwise_sum(middle, end, term);
  }
  double total = 0;
  for (size_t i = begin; i < end; ++i) total += term(i);
  return total;
}

}  // namespace

Tensor filled(Sizes shape, double value) {
  Tensor tensor = Tensor::empty(DType::kFloat64, std::move(shape));
  std::ranges::fill(tensor.mutable_values<double>(), value);
  return tensor;
}

Tensor tensor_of(Values values) {
  return Tensor::borrow(DType::kFloat64, {std::ssize(values)}, values.data()).clone();
}

std::span<double> row(const Tensor& vectors, int64_t index) {
  const int64_t length = vectors.shape()[1];
  return vectors.mutable_values<double>().subspan(index * length, length);
}

Tensor scaled(const Tensor& vectors, Values factors) {
  Tensor result = Tensor::empty(DType::kFloat64, vectors.shape());
  for (int64_t k = 0; k < count_of(vectors); ++k) {
    std::ranges::transform(row(vectors, k), factors, row(result, k).begin(), std::multiplies());
  }
  return result;
}

double dot(Values a, Values b) {
  return pairwise_sum(0, a.size(), [&](size_t i) { return a[i] * b[i]; });
}

double sum(Values values) {
  return pairwise_sum(0, values.size(), [&](size_t i) { return values[i]; });
}

double norm(Values values) {
  const double scale = unit_scale(largest_magnitude(values));
  const auto square = [&](size_t i) { return (values[i] * scale) * (values[i] * scale); };
  return std::sqrt(pairwise_sum(0, values.size(), square)) / scale;
}

double largest_magnitude(Values values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

bool all_finite(Values values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

void add_scaled(std::span<double> to, double factor, Values from) {
  for (size_t i = 0; i < to.size(); ++i) to[i] += factor * from[i];
}

double unit_scale(double value) {
  constexpr int kMaxExponent = 1022;  // Both the scale and its inverse are normal numbers.
  if (!(value > 0)) return 1;
  return std::ldexp(1.0, -std::clamp(std::ilogb(value), -kMaxExponent, kMaxExponent));
}

std::vector<double> normalise(const Tensor& vectors) {
  std::vector<double> factors;
  for (int64_t k = 0; k < count_of(vectors); ++k) {
    const double scale = unit_scale(largest_magnitude(row(vectors, k)));
    for (double& value : row(vectors, k)) value *= scale;
    factors.push_back(1 / scale);
  }
  return factors;
}

void multiply_rows(const Tensor& vectors, Values factors) {
  for (int64_t k = 0; k < count_of(vectors); ++k) {
    for (double& value : row(vectors, k)) value *= factors[k];
  }
}

}  // namespace ridgeline::solver
