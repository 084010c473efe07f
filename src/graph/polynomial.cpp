#include "graph/polynomial.h"

#include <algorithm>
#include <limits>
#include <mutex>
#include <unordered_map>

#include "base/fail.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/os/fork.h"

namespace ridgeline {
namespace {

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

[[noreturn]] void overflow() { fail<InputError>("a size overflows 64 bits"); }

int64_t saturating_mul(int64_t a, int64_t b) {
  int64_t result = 0;
  if (!__builtin_mul_overflow(a, b, &result) && (a != kHighest || b >= 0) &&
      (b != kHighest || a >= 0)) {
    return result;
  }
  return (a < 0) != (b < 0) ? kLowest : kHighest;
}

// Adds two bounds on the same side, where `unbounded` absorbs everything.
int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t result = 0;
  if (a == unbounded || b == unbounded) return unbounded;
  if (__builtin_add_overflow(a, b, &result)) return a < 0 ? kLowest : kHighest;
  return result;
}

Range range_of(const Term& term) {
  Range range{term.coefficient, term.coefficient};
  for (const Atom& atom : term.atoms) {
    const auto [low, high] = std::minmax(
        {saturating_mul(range.low, atom.range.low), saturating_mul(range.low, atom.range.high),
         saturating_mul(range.high, atom.range.low), saturating_mul(range.high, atom.range.high)});
    range = {low, high};
  }
  return range;
}

bool by_hash(const Atom& a, const Atom& b) { return a.hash < b.hash; }

bool leads(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, by_hash);
}

int64_t size_of(const Dim& dim) { return dim.is_constant() ? 0 : dim.polynomial()->size; }

// Holds each polynomial weakly, so that closing a model frees its expressions.
class InternTable {
 public:
  std::shared_ptr<const Polynomial> intern(Polynomial polynomial) {
    const os::Lock lock(mutex_);
    const auto [first, last] = entries_.equal_range(polynomial.hash);
    for (auto entry = first; entry != last; ++entry) {
      auto known = entry->second.lock();
      if (known && known->terms == polynomial.terms) return known;
    }
    if (entries_.size() >= sweep_at_) {
      std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
      sweep_at_ = 2 * entries_.size() + 64;
    }
    auto fresh = std::make_shared<const Polynomial>(std::move(polynomial));
    entries_.emplace(fresh->hash, fresh);
    return fresh;
  }

 private:
  std::mutex mutex_;
  std::unordered_multimap<uint64_t, std::weak_ptr<const Polynomial>> entries_;
  size_t sweep_at_ = 64;
};

}  // namespace

int64_t checked_add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

int64_t checked_mul(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

int64_t checked_floor_div(int64_t a, int64_t b) {
  if (b == 0) fail<InputError>("a size is divided by zero");
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::vector<Term> terms_of(const Dim& dim) {
  if (!dim.is_constant()) return dim.polynomial()->terms;
  if (dim == 0) return {};
  return {Term{dim.constant()}};
}

Dim sum_of(std::vector<Term> terms) {
  for (Term& term : terms) std::ranges::sort(term.atoms, by_hash);
  std::ranges::sort(terms, leads);
  Polynomial sum;
  for (Term& term : terms) {
    if (!sum.terms.empty() && sum.terms.back().atoms == term.atoms) {
      sum.terms.back().coefficient = checked_add(sum.terms.back().coefficient, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return 0;
  if (sum.terms[0].atoms.empty()) return sum.terms[0].coefficient;

  Hasher hasher;
  for (const Term& term : sum.terms) {
    hasher.add(term.coefficient);
    for (const Atom& atom : term.atoms) {
      hasher.add(atom.hash);
      sum.size += 1 + size_of(atom.left) + size_of(atom.right);
    }
    const Range range = range_of(term);
    sum.range = {add_bounds(sum.range.low, range.low, kLowest),
                 add_bounds(sum.range.high, range.high, kHighest)};
  }
  if (sum.size > kMaxDimSize) {
    fail<ModelError>("a symbolic size has over {} terms; export the model with fixed shapes",
                     kMaxDimSize);
  }
  sum.hash = hasher.value();
  const os::ForkGuard guard;
  static InternTable table;
  return Dim(table.intern(std::move(sum)));
}

Dim make_atom(Atom atom) {
  if (atom.range.low == atom.range.high) return atom.range.low;
  atom.hash =
      Hasher().add(atom.kind).add(atom.name).add(atom.left.hash()).add(atom.right.hash()).value();
  return sum_of({Term{1, {std::move(atom)}}});
}

const Atom* as_atom(const Dim& dim) {
  if (dim.is_constant()) return nullptr;
  const std::vector<Term>& terms = dim.polynomial()->terms;
  const bool bare = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].atoms.size() == 1;
  return bare ? terms[0].atoms.data() : nullptr;
}

}  // namespace ridgeline
