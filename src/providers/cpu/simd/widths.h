// Loading and storing vectors whose elements have another width in memory.
#pragma once

#include <type_traits>

#include "providers/cpu/simd/tile.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

template <class T, class Stored>
HWY_API VecOf<T> load_as(const Stored* from) {
  if constexpr (std::is_same_v<T, Stored>) {
    return hn::LoadU(kTag<T>, from);
  } else {
    return hn::PromoteTo(kTag<T>, hn::LoadU(hn::Rebind<Stored, hn::ScalableTag<T>>(), from));
  }
}

template <class T, class Stored>
HWY_API void store_from(VecOf<T> v, Stored* to) {
  if constexpr (std::is_same_v<T, Stored>) {
    hn::StoreU(v, kTag<T>, to);
  } else {
    const hn::Rebind<Stored, hn::ScalableTag<T>> narrow;
    hn::StoreU(hn::DemoteTo(narrow, v), narrow, to);
  }
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
