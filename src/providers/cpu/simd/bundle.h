// Several vectors that go through a computation side by side. A polynomial is one long chain of
// dependent FMAs; unless independent chains alternate instruction by instruction, the core's
// scheduler fills up with waiting work and the units stand idle half the time.
//
// The operations in `each` are Highway's, on bundles as well as on vectors. A plain vector or tag
// among their arguments serves every part.
#pragma once

#include <utility>

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kBundleParts = 4;

template <class T>
struct Bundle {
  T parts[kBundleParts];
};

template <class T>
constexpr bool kIsBundle = false;
template <class T>
constexpr bool kIsBundle<Bundle<T>> = true;

template <class T>
HWY_API auto part_of(const T& value, int index) {
  if constexpr (kIsBundle<T>) {
    return value.parts[index];
  } else {
    return value;
  }
}

// The bundle of `make(0)`, `make(1)` and so on.
template <class Make>
HWY_API auto make_bundle(const Make& make) {
  return Bundle<decltype(make(0))>{{make(0), make(1), make(2), make(3)}};
}

namespace each {

#define RIDGELINE_LIFT(name, operation)                                                   \
  template <class... Args>                                                                \
  HWY_API auto name(const Args&... args) {                                                \
    if constexpr ((kIsBundle<Args> || ...)) {                                             \
      return make_bundle([&](int i) HWY_ATTR { return operation(part_of(args, i)...); }); \
    } else {                                                                              \
      return operation(args...);                                                          \
    }                                                                                     \
  }

RIDGELINE_LIFT(Abs, hn::Abs)
RIDGELINE_LIFT(Add, hn::Add)
RIDGELINE_LIFT(And, hn::And)
RIDGELINE_LIFT(AtLeast, at_least)
RIDGELINE_LIFT(AtMost, at_most)
RIDGELINE_LIFT(BitCast, hn::BitCast)
RIDGELINE_LIFT(ConvertTo, hn::ConvertTo)
RIDGELINE_LIFT(CopySign, hn::CopySign)
RIDGELINE_LIFT(Div, hn::Div)
RIDGELINE_LIFT(Eq, hn::Eq)
RIDGELINE_LIFT(Gt, hn::Gt)
RIDGELINE_LIFT(IfThenElse, hn::IfThenElse)
RIDGELINE_LIFT(IntoExponent, hn::ShiftLeft<23>)
RIDGELINE_LIFT(Lt, hn::Lt)
RIDGELINE_LIFT(Mul, hn::Mul)
RIDGELINE_LIFT(MulAdd, hn::MulAdd)
RIDGELINE_LIFT(MulSub, hn::MulSub)
RIDGELINE_LIFT(Neg, hn::Neg)
RIDGELINE_LIFT(NegMulAdd, hn::NegMulAdd)
RIDGELINE_LIFT(OutOfExponent, hn::ShiftRight<23>)
RIDGELINE_LIFT(Sub, hn::Sub)

#undef RIDGELINE_LIFT

}  // namespace each
}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
