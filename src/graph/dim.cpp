#include "graph/dim.h"

#include <algorithm>

#include "base/fail.h"
#include "base/limits.h"
#include "graph/polynomial.h"

namespace ridgeline {
namespace {

int64_t value_of(const Atom& atom, const Bindings& bindings) {
  if (atom.kind == Atom::Kind::kSymbol) {
    const auto bound = bindings.find(atom.name);
    if (bound == bindings.end()) fail<InputError>("the dimension '{}' has no size", atom.name);
    return bound->second;
  }
  const int64_t left = atom.left.evaluate(bindings);
  const int64_t right = atom.right.evaluate(bindings);
  if (atom.kind == Atom::Kind::kFloorDiv) return checked_floor_div(left, right);
  return atom.kind == Atom::Kind::kMin ? std::min(left, right) : std::max(left, right);
}

std::string text_of(const Atom& atom) {
  if (atom.kind == Atom::Kind::kSymbol) return atom.name;
  const char* function = atom.kind == Atom::Kind::kFloorDiv ? "floor_div"
                         : atom.kind == Atom::Kind::kMin    ? "min"
                                                            : "max";
  return fmt::format("{}({}, {})", function, atom.left.to_string(), atom.right.to_string());
}

}  // namespace

Dim Dim::symbol(std::string name) {
  return make_atom({.name = std::move(name), .range = {1, kMaxElements}});
}

int64_t Dim::constant() const {
  if (!is_constant()) fail<Error>("the size {} is not a constant", to_string());
  return constant_;
}

std::optional<std::string> Dim::symbol_name() const {
  const Atom* atom = as_atom(*this);
  if (atom == nullptr || atom->kind != Atom::Kind::kSymbol) return std::nullopt;
  return atom->name;
}

Range Dim::range() const { return polynomial_ ? polynomial_->range : Range{constant_, constant_}; }

uint64_t Dim::hash() const {
  return polynomial_ ? polynomial_->hash : static_cast<uint64_t>(constant_);
}

std::string Dim::to_string() const {
  if (is_constant()) return std::to_string(constant_);
  std::string text;
  for (const Term& term : polynomial_->terms) {
    const bool negative = term.coefficient < 0;
    if (!text.empty()) text += negative ? " - " : " + ";
    if (text.empty() && negative) text += "-";
    std::string factors = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    if (factors == "1" && !term.atoms.empty()) factors.clear();
    for (const Atom& atom : term.atoms) factors += (factors.empty() ? "" : "*") + text_of(atom);
    text += factors;
  }
  return text;
}

void Dim::collect_symbols(std::set<std::string>& names) const {
  if (is_constant()) return;
  for (const Term& term : polynomial_->terms) {
    for (const Atom& atom : term.atoms) {
      if (atom.kind == Atom::Kind::kSymbol) names.insert(atom.name);
      atom.left.collect_symbols(names);
      atom.right.collect_symbols(names);
    }
  }
}

int64_t Dim::evaluate(const Bindings& bindings) const {
  if (is_constant()) return constant_;
  int64_t sum = 0;
  for (const Term& term : polynomial_->terms) {
    int64_t value = term.coefficient;
    for (const Atom& atom : term.atoms) value = checked_mul(value, value_of(atom, bindings));
    sum = checked_add(sum, value);
  }
  return sum;
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

bool is_static(std::span<const Dim> dims) { return std::ranges::all_of(dims, &Dim::is_constant); }

Shape to_shape(std::span<const int64_t> sizes) { return {sizes.begin(), sizes.end()}; }

Sizes evaluate(std::span<const Dim> dims, const Bindings& bindings) {
  Sizes sizes(dims.size());
  for (size_t i = 0; i < dims.size(); ++i) sizes[i] = dims[i].evaluate(bindings);
  return sizes;
}

std::string format_shape(std::span<const Dim> dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + dim.to_string();
  return "[" + text + "]";
}

}  // namespace ridgeline
