// The operators on Dim, and the simplifications that keep their results canonical.
#include <algorithm>
#include <limits>
#include <numeric>

#include "base/fail.h"
#include "base/limits.h"
#include "graph/dim.h"
#include "graph/polynomial.h"

namespace ridgeline {
namespace {

constexpr Range kUnbounded{std::numeric_limits<int64_t>::min(),
                           std::numeric_limits<int64_t>::max()};

std::optional<Term> divide_terms(Term dividend, const Term& divisor) {
  const int64_t quotient = checked_floor_div(dividend.coefficient, divisor.coefficient);
  if (checked_mul(quotient, divisor.coefficient) != dividend.coefficient) return std::nullopt;
  dividend.coefficient = quotient;
  for (const Atom& atom : divisor.atoms) {
    const auto shared = std::ranges::find(dividend.atoms, atom);
    if (shared == dividend.atoms.end()) return std::nullopt;
    dividend.atoms.erase(shared);
  }
  return dividend;
}

Range quotient_range(Range a, Range b) {
  if (b.low < 0 || b.high < 1) return kUnbounded;
  b.low = std::max<int64_t>(b.low, 1);
  return {
      a.low == kUnbounded.low ? a.low : checked_floor_div(a.low, a.low < 0 ? b.low : b.high),
      a.high == kUnbounded.high ? a.high : checked_floor_div(a.high, a.high < 0 ? b.high : b.low)};
}

Dim quotient_atom(const Dim& a, const Dim& b) {
  return make_atom({.kind = Atom::Kind::kFloorDiv,
                    .left = a,
                    .right = b,
                    .range = quotient_range(a.range(), b.range())});
}

// Takes the multiples of the divisor out of the division, and reduces what is left.
Dim divide_by_constant(const Dim& a, int64_t divisor) {
  std::vector<Term> whole;
  std::vector<Term> rest;
  int64_t remainder = 0;
  int64_t common = divisor;
  for (Term& term : terms_of(a)) {
    if (term.atoms.empty()) {
      whole.push_back({checked_floor_div(term.coefficient, divisor)});
      remainder = term.coefficient % divisor + (term.coefficient % divisor < 0 ? divisor : 0);
    } else if (term.coefficient % divisor == 0) {
      term.coefficient /= divisor;
      whole.push_back(std::move(term));
    } else {
      common = std::gcd(common, term.coefficient % divisor);
      rest.push_back(std::move(term));
    }
  }
  if (rest.empty()) return sum_of(whole);
  for (Term& term : rest) term.coefficient /= common;
  remainder /= common;
  divisor /= common;
  const Dim dividend = sum_of(rest);
  // floor((floor(x / c) + r) / d) is floor((x + r·c) / (c·d)), so strided layers stay flat.
  const Atom* inner = as_atom(dividend);
  if (inner != nullptr && inner->kind == Atom::Kind::kFloorDiv && inner->right.is_constant()) {
    return sum_of(whole) +
           floor_div(inner->left + inner->right * remainder, inner->right * divisor);
  }
  return sum_of(whole) + quotient_atom(dividend + remainder, divisor);
}

Dim extreme(Atom::Kind kind, Dim a, Dim b) {
  const bool lesser = kind == Atom::Kind::kMin;
  if (always_at_most(a, b)) return lesser ? a : b;
  if (always_at_most(b, a)) return lesser ? b : a;
  if (a.hash() > b.hash()) std::swap(a, b);
  const auto pick = [&](int64_t x, int64_t y) { return lesser ? std::min(x, y) : std::max(x, y); };
  const Range range{pick(a.range().low, b.range().low), pick(a.range().high, b.range().high)};
  return make_atom({.kind = kind, .left = a, .right = b, .range = range});
}

// `depth` bounds the search through nested minima and maxima.
bool proves_at_most(const Dim& a, const Dim& b, int depth) {
  if (a == b || a.range().high <= b.range().low) return true;
  if (a.is_constant() || b.is_constant() || a.range().low > b.range().high) return false;
  if ((b - a).range().low >= 0) return true;
  if (depth == 0) return false;
  const Atom* low = as_atom(a);
  const Atom* high = as_atom(b);
  return (low != nullptr && low->kind == Atom::Kind::kMin &&
          (proves_at_most(low->left, b, depth - 1) || proves_at_most(low->right, b, depth - 1))) ||
         (high != nullptr && high->kind == Atom::Kind::kMax &&
          (proves_at_most(a, high->left, depth - 1) || proves_at_most(a, high->right, depth - 1)));
}

}  // namespace

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_add(a.constant(), b.constant());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  std::vector<Term> terms = terms_of(a);
  for (Term& term : terms_of(b)) terms.push_back(std::move(term));
  return sum_of(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a == b ? Dim(0) : a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant(), b.constant());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<Term> left = terms_of(a);
  const std::vector<Term> right = terms_of(b);
  if (std::ssize(left) * std::ssize(right) > kMaxDimSize) {
    fail<ModelError>("a product of symbolic sizes has over {} terms; fix the model's shapes",
                     kMaxDimSize);
  }
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{checked_mul(x.coefficient, y.coefficient), x.atoms});
      term.atoms.insert(term.atoms.end(), y.atoms.begin(), y.atoms.end());
    }
  }
  return sum_of(std::move(terms));
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  const Term leading = terms_of(b)[0];
  Dim quotient = 0;
  for (Dim rest = a; rest != 0;) {
    const std::optional<Term> next = divide_terms(terms_of(rest)[0], leading);
    if (!next) return std::nullopt;
    const Dim part = sum_of({*next});
    quotient = quotient + part;
    rest = rest - part * b;
  }
  return quotient;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0 || (a.is_constant() && b.is_constant())) {
    return checked_floor_div(a.range().low, b.constant());
  }
  if (b.range().high < 0) return floor_div(a * -1, b * -1);
  if (b.is_constant()) return divide_by_constant(a, b.constant());
  if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
  return quotient_atom(a, b);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (b.range().low > 0 && !(a.is_constant() && b.is_constant()) && b.range().low < kMaxElements) {
    if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
    return floor_div(a + b - 1, b);
  }
  return floor_div(a * -1, b) * -1;
}

Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Kind::kMin, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Kind::kMax, a, b); }

bool always_at_most(const Dim& a, const Dim& b) { return proves_at_most(a, b, 3); }

}  // namespace ridgeline
