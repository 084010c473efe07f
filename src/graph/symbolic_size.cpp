// The public face of Dim, for providers' shape rules.
#include "graph/dim.h"
#include "ridgeline/provider.h"

namespace ridgeline {

SymbolicSize::SymbolicSize(int64_t size) : SymbolicSize(Dim(size)) {}
SymbolicSize::SymbolicSize(const Dim& dim) : dim_(std::make_shared<const Dim>(dim)) {}

std::optional<int64_t> SymbolicSize::fixed() const {
  return dim_->is_constant() ? std::optional(dim_->constant()) : std::nullopt;
}

std::string SymbolicSize::to_string() const { return dim_->to_string(); }

bool operator==(const SymbolicSize& a, const SymbolicSize& b) { return a.dim() == b.dim(); }

SymbolicSize operator+(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize(a.dim() + b.dim());
}

SymbolicSize operator-(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize(a.dim() - b.dim());
}

SymbolicSize operator*(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize(a.dim() * b.dim());
}

SymbolicSize operator/(const SymbolicSize& a, const SymbolicSize& b) {
  return SymbolicSize(floor_div(a.dim(), b.dim()));
}

}  // namespace ridgeline
