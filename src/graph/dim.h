// Symbolic dimensions. A Dim is a 64-bit integer expression: a polynomial over symbols, minima,
// maxima and floor divisions. Expressions are simplified and interned as they are built, so equal
// ones compare equal at once. Unequal ones may still have equal values.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "base/sizes.h"

namespace ridgeline {

// The value of each symbol, by name.
using Bindings = std::map<std::string, int64_t, std::less<>>;

// Inclusive bounds. The extremes of int64_t stand for "unbounded".
struct Range {
  int64_t low = 0;
  int64_t high = 0;
};

struct Polynomial;

class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(*-explicit-*): an integer is a Dim.
  explicit Dim(std::shared_ptr<const Polynomial> interned) : polynomial_(std::move(interned)) {}

  // A size from 1 to kMaxElements. Ruling out 0 decides most comparisons; a call with an empty
  // input gets a plan in which that size is the constant 0.
  static Dim symbol(std::string name);

  bool is_constant() const { return polynomial_ == nullptr; }
  int64_t constant() const;  // Throws Error if it is not one.
  std::optional<std::string> symbol_name() const;
  const std::shared_ptr<const Polynomial>& polynomial() const { return polynomial_; }

  Range range() const;
  uint64_t hash() const;
  std::string to_string() const;
  void collect_symbols(std::set<std::string>& names) const;

  // Throws InputError if a symbol is unbound, or the arithmetic overflows or divides by zero.
  int64_t evaluate(const Bindings& bindings) const;

  bool operator==(const Dim&) const = default;

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

// These throw InputError on overflow or division by zero, and ModelError past kMaxDimSize.
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);

// a / b, if that is a polynomial.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);

// Whether a <= b for every binding. False means "not proven".
bool always_at_most(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

Dim product(std::span<const Dim> dims);
bool is_static(std::span<const Dim> dims);
Shape to_shape(std::span<const int64_t> sizes);
Sizes evaluate(std::span<const Dim> dims, const Bindings& bindings = {});

// "[batch, 3]"
std::string format_shape(std::span<const Dim> dims);

}  // namespace ridgeline
