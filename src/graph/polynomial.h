// The canonical form behind a Dim. Only the implementation of Dim looks inside.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/dim.h"

namespace ridgeline {

// A factor that polynomial arithmetic cannot take apart.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax };

  Kind kind = Kind::kSymbol;
  std::string name;
  Dim left;
  Dim right;
  Range range;
  uint64_t hash = 0;  // Of its content, so that the canonical order is the same in every process.

  bool operator==(const Atom& other) const {
    return kind == other.kind && name == other.name && left == other.left && right == other.right;
  }
};

struct Term {
  int64_t coefficient = 0;
  std::vector<Atom> atoms;  // Sorted by hash; empty in the constant term.

  bool operator==(const Term&) const = default;
};

struct Polynomial {
  std::vector<Term> terms;  // In graded lexicographic order, the leading term first.
  Range range;
  uint64_t hash = 0;
  int64_t size = 0;  // As kMaxDimSize counts it.
};

std::vector<Term> terms_of(const Dim& dim);

// Sorts, combines and interns.
Dim sum_of(std::vector<Term> terms);

Dim make_atom(Atom atom);

// The atom that `dim` consists of, or null.
const Atom* as_atom(const Dim& dim);

int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);
int64_t checked_floor_div(int64_t a, int64_t b);

}  // namespace ridgeline
