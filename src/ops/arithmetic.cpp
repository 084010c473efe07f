// Arithmetic on any number. Each operator gives its function on elements, then on symbolic sizes.
#include <cmath>

#include "ops/element_function.h"
#include "ops/elementwise.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

using enum Domain;
using Tracked = std::optional<Dim>;

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// The least integer over -1 overflows, and the processor traps on its remainder too.
template <class T>
bool is_minus_one(T x) {
  return is_negative(x) && x == static_cast<T>(-1);
}

double magnitude(double x) { return std::fabs(x); }
template <class T>
uint64_t magnitude(T x) {
  return is_negative(x) ? -wrapping(x) : wrapping(x);
}

double quotient(double a, double b) { return a / b; }
template <class T>
T quotient(T a, T b) {
  if (b == 0) return 0;
  return is_minus_one(b) ? static_cast<T>(-wrapping(a)) : static_cast<T>(a / b);
}

double truncated_remainder(double a, double b) { return std::fmod(a, b); }
template <class T>
T truncated_remainder(T a, T b) {
  return b == 0 || is_minus_one(b) ? T{0} : static_cast<T>(a % b);
}

template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if constexpr (kIsFloat<T>) {
    if (rest == 0) return std::copysign(0.0, b);
  }
  return rest != 0 && is_negative(rest) != is_negative(b) ? static_cast<T>(rest + b) : rest;
}

uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= base;
    base *= base;
  }
  return result;
}

double power(double base, double exponent) { return std::pow(base, exponent); }
template <class T>
uint64_t power(T base, T exponent) {
  // A reciprocal truncates to 0 unless it is that of 1 or -1.
  if (is_negative(exponent) && magnitude(base) != 1) return 0;
  return wrapping_power(wrapping(base), magnitude(exponent));
}

bool is_nonzero(const Dim& x) { return x.range().low > 0 || x.range().high < 0; }

// Where the signs are proven, all but one floor division simplifies away.
Tracked symbolic_quotient(const Dim& a, const Dim& b) {
  if (b.range().low < 0) {
    return b.range().high > 0 ? std::nullopt : symbolic_quotient(0 - a, 0 - b);
  }
  const Dim divisor = max(b, 1);
  return (floor_div(max(a, 0), divisor) - floor_div(max(0 - a, 0), divisor)) * min(b, 1);
}

}  // namespace

constinit const Op kNeg = elementwise<kNumbers, 1>(
    "Neg", [](auto x) { return -wrapping(x); }, [](const Shape& x) -> Tracked { return 0 - x[0]; });

constinit const Op kAbs = elementwise<kNumbers, 1>(
    "Abs", [](auto x) { return magnitude(x); },
    [](const Shape& x) -> Tracked { return max(x[0], 0 - x[0]); });

constinit const Op kSign = elementwise<kNumbers, 1>(
    "Sign", []<class T>(T x) { return x > 0            ? T{1}
                                      : is_negative(x) ? static_cast<T>(-1)
                                                       : x; },
    [](const Shape& x) -> Tracked { return max(min(x[0], 1), -1); });

constinit const Op kAdd = commutative(elementwise<kNumbers, 2>(
    "Add", [](auto a, auto b) { return wrapping(a) + wrapping(b); },
    [](const Shape& x) -> Tracked { return x[0] + x[1]; }));

constinit const Op kSub = elementwise<kNumbers, 2>(
    "Sub", [](auto a, auto b) { return wrapping(a) - wrapping(b); },
    [](const Shape& x) -> Tracked { return x[0] - x[1]; });

constinit const Op kMul = commutative(elementwise<kNumbers, 2>(
    "Mul", [](auto a, auto b) { return wrapping(a) * wrapping(b); },
    [](const Shape& x) -> Tracked { return x[0] * x[1]; }));

constinit const Op kDiv = elementwise<kNumbers, 2>(
    "Div", [](auto a, auto b) { return quotient(a, b); },
    [](const Shape& x) { return symbolic_quotient(x[0], x[1]); });

constinit const Op kPow =
    elementwise<kNumbers, 2>("Pow", [](auto a, auto b) { return power(a, b); });

constinit const Op kMod = elementwise<kNumbers, 2>(
    "Mod", [](auto a, auto b) { return floored_remainder(a, b); },
    [](const Shape& x) -> Tracked {
      if (!is_nonzero(x[1])) return std::nullopt;
      return x[0] - floor_div(x[0], x[1]) * x[1];
    });

constinit const Op kFmod = elementwise<kNumbers, 2>(
    "Fmod", [](auto a, auto b) { return truncated_remainder(a, b); },
    [](const Shape& x) -> Tracked {
      const Tracked whole = symbolic_quotient(x[0], x[1]);
      if (!whole || !is_nonzero(x[1])) return std::nullopt;
      return x[0] - *whole * x[1];
    });

constinit const Op kMin = commutative(elementwise<kAll, 2>(
    "Min", [](auto a, auto b) { return beats(b, a, false) ? b : a; },
    [](const Shape& x) -> Tracked { return min(x[0], x[1]); }));

constinit const Op kMax = commutative(elementwise<kAll, 2>(
    "Max", [](auto a, auto b) { return beats(b, a, true) ? b : a; },
    [](const Shape& x) -> Tracked { return max(x[0], x[1]); }));

}  // namespace ridgeline::ops
