// The vector type of the instruction set being compiled, and the operations whose bits must not
// depend on which one that is. Everything here has internal linkage, as each set has its own copy.
#pragma once

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

// Loops over a register tile must vanish, or its accumulators end up in memory.
#define RIDGELINE_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kF32;
constexpr hn::ScalableTag<int32_t> kI32;
constexpr hn::Rebind<uint8_t, hn::ScalableTag<float>> kBytes;
using Vec = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;
using Mask = hn::Mask<hn::ScalableTag<float>>;
constexpr int64_t kLanes = HWY_LANES(float);

HWY_API Vec splat(float value) { return hn::Set(kF32, value); }
HWY_API Vec zero() { return hn::Zero(kF32); }
HWY_API Vec load(const float* from) { return hn::LoadU(kF32, from); }
HWY_API void store(Vec v, float* to) { hn::StoreU(v, kF32, to); }
HWY_API Mask first_lanes(int64_t count) { return hn::FirstN(kF32, static_cast<size_t>(count)); }

// Fewer elements than a vector holds, as one piece for each bit of `count`. Lane by lane through
// memory, the vector's load would wait for the stores to retire.
template <class D>
HWY_API hn::Vec<D> load_in_pieces(D d, const float* from, int64_t count) {
  constexpr auto kHalf = static_cast<int64_t>(hn::MaxLanes(D()) / 2);
  if constexpr (kHalf == 0) {
    return hn::Zero(d);
  } else {
    const hn::Half<D> half;
    const auto rest = load_in_pieces(half, from + (count & kHalf), count);
    return (count & kHalf) != 0 ? hn::Combine(d, rest, hn::LoadU(half, from))
                                : hn::Combine(d, hn::Zero(half), rest);
  }
}

template <class D>
HWY_API void store_in_pieces(hn::Vec<D> v, D /*d*/, float* to, int64_t count) {
  constexpr auto kHalf = static_cast<int64_t>(hn::MaxLanes(D()) / 2);
  const hn::Half<D> half;
  auto rest = hn::LowerHalf(half, v);
  if ((count & kHalf) != 0) {
    hn::StoreU(rest, half, to);
    rest = hn::UpperHalf(half, v);
  }
  if constexpr (kHalf > 1) store_in_pieces(rest, half, to + (count & kHalf), count);
}

// These touch only the first `count` elements, from 1 to kLanes. The other lanes load as 0.
HWY_API Vec load_first(const float* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  return count == kLanes ? load(from) : load_in_pieces(kF32, from, count);
#else
  return hn::MaskedLoad(first_lanes(count), kF32, from);
#endif
}

HWY_API Mask load_first(const uint8_t* from, int64_t count) {
  uint8_t lanes[kLanes] = {};
  std::memcpy(lanes, from, static_cast<size_t>(count));
  return hn::RebindMask(kF32,
                        hn::Gt(hn::PromoteTo(kI32, hn::LoadU(kBytes, lanes)), hn::Zero(kI32)));
}

HWY_API void store_first(Vec v, float* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (count == kLanes) return store(v, to);
  store_in_pieces(v, kF32, to, count);
#else
  hn::BlendedStore(v, first_lanes(count), kF32, to);
#endif
}

// Calls `body(i, count)` for each vector of a row. Whole vectors get a constant count.
template <class Body>
HWY_API void for_each_vector(int64_t length, const Body& body) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, kLanes);
  if (i < length) body(i, length - i);
}

// sum += a·b, in place. Left to choose among x86's forms of FMA with nearly every register live,
// GCC moves accumulators about and spills some.
HWY_API void multiply_into(Vec& sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// Hides a pointer's value, so that GCC steps it instead of keeping every address on the stack.
template <class T>
HWY_API T* opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// x, unless `bound` is beyond it. So a NaN in x stays, and so does the sign of a zero.
#if HWY_ARCH_X86
HWY_API Vec at_least(Vec x, Vec bound) { return hn::Max(bound, x); }
HWY_API Vec at_most(Vec x, Vec bound) { return hn::Min(bound, x); }
#else
HWY_API Vec at_least(Vec x, Vec bound) { return hn::IfThenElse(hn::Gt(bound, x), bound, x); }
HWY_API Vec at_most(Vec x, Vec bound) { return hn::IfThenElse(hn::Lt(bound, x), bound, x); }
#endif

// NaN if either is.
HWY_API Vec maximum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_API Vec minimum(Vec a, Vec b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
