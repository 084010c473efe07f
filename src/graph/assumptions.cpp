#include "graph/assumptions.h"

#include <algorithm>

#include "base/hash.h"
#include "graph/polynomial.h"
#include "ridgeline/error.h"

namespace ridgeline {

bool Assumptions::equal(const Dim& a, const Dim& b) {
  if (a == b) return true;
  // Even n and n + 1 meet in a valid model, if the call brings an empty input or a 1 to broadcast.
  if (a.is_constant() && b.is_constant()) return false;
  add({a, b, true});
  return true;
}

bool Assumptions::at_most(const Dim& a, const Dim& b) {
  if (always_at_most(a, b)) return true;
  if (a.range().low > b.range().high) return false;
  add({a, b, false});
  return true;
}

bool Assumptions::guess_at_most(const Dim& a, const Dim& b) {
  has_guesses_ = has_guesses_ || !always_at_most(a, b);
  return at_most(a, b);
}

const Dim& Assumptions::simpler(const Dim& a, const Dim& b) {
  const auto weight = [](const Dim& dim) {
    return std::pair(dim.is_constant() ? 0 : dim.polynomial()->size, dim.hash());
  };
  return weight(a) <= weight(b) ? a : b;
}

bool Assumptions::hold(const Bindings& bindings) const {
  try {
    return std::ranges::all_of(claims_, [&](const Claim& claim) {
      const int64_t left = claim.left.evaluate(bindings);
      const int64_t right = claim.right.evaluate(bindings);
      return claim.equal ? left == right : left <= right;
    });
  } catch (const InputError&) {
    return false;  // The graph for the call's own shapes will name the node that divides by zero.
  }
}

void Assumptions::add(Claim claim) {
  const uint64_t key =
      Hasher().add(claim.left.hash()).add(claim.right.hash()).add(claim.equal).value();
  if (known_.insert(key).second) claims_.push_back(std::move(claim));
}

}  // namespace ridgeline
