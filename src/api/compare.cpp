#include "api/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/sizes.h"

namespace ridgeline {
namespace {

// Holds any element exactly, 64-bit integers too, and the square of any double.
using Wide = long double;

template <class T>
Wide widen(T element) {
  if constexpr (std::is_class_v<T>) {
    return static_cast<float>(element);
  } else {
    return static_cast<Wide>(element);
  }
}

double default_tolerance(DType dtype) {
  if (dtype == DType::kFloat16) return 1e-2;
  if (dtype == DType::kBFloat16) return 5e-2;
  return is_float(dtype) ? 1e-4 : 0;
}

std::string type_text(const Tensor& tensor) {
  if (tensor.is_none()) return "none";
  if (tensor.is_sequence()) return fmt::format("a sequence of {}", tensor.items().size());
  return fmt::format("{}{}", dtype_name(tensor.dtype()), format_sizes(tensor.shape()));
}

template <class T>
void measure_error(std::span<const T> actual, std::span<const T> expected,
                   CheckResult::Comparison& result) {
  Wide difference = 0;
  Wide norm = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Wide a = widen(actual[i]);
    const Wide e = widen(expected[i]);
    if (std::isfinite(a) && std::isfinite(e)) {
      difference += (a - e) * (a - e);
      norm += e * e;
    } else if (a != e && !(std::isnan(a) && std::isnan(e))) {
      result.note = fmt::format("has {:g} instead of {:g} at element {}", a, e, i);
      return;
    }
  }
  // Where all should be 0 there is nothing to be relative to, and the error is absolute.
  result.error = static_cast<double>(std::sqrt(norm > 0 ? difference / norm : difference));
}

bool have_one_form(const Tensor& a, const Tensor& b) {
  if (a.is_sequence() != b.is_sequence()) return false;
  return a.is_sequence() ? a.items().size() == b.items().size()
                         : a.dtype() == b.dtype() && a.shape() == b.shape();
}

void compare_strings(const Tensor& actual, const Tensor& expected,
                     CheckResult::Comparison& result) {
  const std::span<const std::string> texts = actual.values<std::string>();
  const auto other = std::ranges::mismatch(texts, expected.values<std::string>()).in1;
  if (other == texts.end()) {
    result.error = 0;
  } else {
    result.note = fmt::format("has another string at element {}", other - texts.begin());
  }
}

// The error is that of the worst item.
void compare_items(const Tensor& actual, const Tensor& expected, CheckResult::Comparison& result) {
  result.error = 0;
  for (size_t i = 0; i < actual.items().size(); ++i) {
    const auto item = compare("", actual.items()[i], expected.items()[i], result.tolerance);
    if (item.error <= result.error) continue;
    result.error = item.error;
    if (!item.note.empty()) result.note = fmt::format("{}, in item {}", item.note, i);
  }
}

}  // namespace

CheckResult::Comparison compare(std::string name, const Tensor& actual, const Tensor& expected,
                                std::optional<double> tolerance, DType coarsest) {
  const double usual = default_tolerance(actual.dtype());
  CheckResult::Comparison result{.value = std::move(name),
                                 .error = std::numeric_limits<double>::infinity(),
                                 .tolerance = tolerance.value_or(
                                     usual > 0 ? std::max(usual, default_tolerance(coarsest)) : 0)};
  if (!have_one_form(actual, expected)) {
    result.note = fmt::format("is {} instead of {}", type_text(actual), type_text(expected));
    return result;
  }
  if (actual.is_none()) {
    result.error = 0;
    return result;
  }
  if (actual.is_sequence() || actual.dtype() == DType::kString) {
    (actual.is_sequence() ? compare_items : compare_strings)(actual, expected, result);
    return result;
  }
  if (is_narrow(actual.dtype())) {
    measure_error<double>(to_doubles(actual), to_doubles(expected), result);
    return result;
  }
  visit_dtype(actual.dtype(), [&]<class T>(std::type_identity<T>) {
    measure_error(actual.values<T>(), expected.values<T>(), result);
  });
  return result;
}

bool has_nan(const Tensor& tensor) {
  if (tensor.is_sequence()) return std::ranges::any_of(tensor.items(), has_nan);
  if (is_narrow(tensor.dtype())) {
    return std::ranges::any_of(to_doubles(tensor), [](double x) { return std::isnan(x); });
  }
  return is_float(tensor.dtype()) &&
         visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
           return std::ranges::any_of(tensor.values<T>(), [](T x) { return std::isnan(widen(x)); });
         });
}

}  // namespace ridgeline
