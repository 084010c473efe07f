// Facts about symbols that a graph relies on but cannot prove, such as two sizes that meet in an
// addition being equal. A call that breaks one gets a graph built for its own shapes, where the
// same shape rules either find another way (one size was 1) or name the node that cannot take them.
#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "graph/dim.h"

namespace ridgeline {

class Assumptions {
 public:
  // Each returns false, and assumes nothing, if no graph for any call could meet the claim.
  [[nodiscard]] bool equal(const Dim& a, const Dim& b);
  [[nodiscard]] bool at_most(const Dim& a, const Dim& b);

  // Like at_most(), for a claim that the model does not require but that a choice rests on. A shape
  // error after a guess may be the guess's fault.
  [[nodiscard]] bool guess_at_most(const Dim& a, const Dim& b);
  bool has_guesses() const { return has_guesses_; }

  // Of two sizes that are assumed equal, the one to carry forward.
  static const Dim& simpler(const Dim& a, const Dim& b);

  bool hold(const Bindings& bindings) const;

  struct Claim {
    Dim left;
    Dim right;
    bool equal;  // Or else left is at most right.
  };
  const std::vector<Claim>& claims() const { return claims_; }

 private:
  void add(Claim claim);

  std::vector<Claim> claims_;
  std::unordered_set<uint64_t> known_;
  bool has_guesses_ = false;
};

}  // namespace ridgeline
