// Loading and storing a vector's worth of 8-bit codes.
#pragma once

#include <cstring>

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr hn::ScalableTag<uint8_t> kU8;

// The first `count` codes, from 1 to kLanes. The other lanes are 0.
HWY_API Ints load_codes(const uint8_t* from, int64_t count, bool is_signed) {
  uint8_t lanes[kLanes] = {};
  if (count < kLanes) from = static_cast<uint8_t*>(std::memcpy(lanes, from, count));
  const auto bytes = hn::LoadU(kBytes, from);
  if (!is_signed) return hn::PromoteTo(kI32, bytes);
  return hn::PromoteTo(kI32, hn::BitCast(hn::RebindToSigned<decltype(kBytes)>(), bytes));
}

// The lowest byte of each of the first `count` lanes.
HWY_API void store_codes(Ints codes, uint8_t* to, int64_t count) {
  const auto bytes = hn::TruncateTo(kBytes, hn::BitCast(hn::ScalableTag<uint32_t>(), codes));
  if (count == kLanes) return hn::StoreU(bytes, kBytes, to);
  uint8_t lanes[kLanes];
  hn::StoreU(bytes, kBytes, lanes);
  std::memcpy(to, lanes, count);
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
