#include "providers/cpu/simd/search.h"

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// SearchOrder::key() of a vector.
HWY_API Ints keys_of(Vec x, SearchOrder order) {
  const Ints size = hn::BitCast(kI32, hn::Abs(x));
  const Ints negates =
      hn::Xor(hn::BroadcastSignBit(hn::BitCast(kI32, x)), hn::Set(kI32, order.greatest ? 0 : -1));
  return hn::IfThenElse(hn::RebindMask(kI32, hn::IsNaN(x)), hn::Set(kI32, order.nan_key),
                        hn::Sub(hn::Xor(size, negates), negates));
}

int64_t find_first_above(const float* from, int64_t length, SearchOrder order, int32_t bound) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    const auto above = hn::Gt(keys_of(load(from + i), order), hn::Set(kI32, bound));
    if (!hn::AllFalse(kI32, above)) return i + hn::FindFirstTrue(kI32, above);
  }
  while (i < length && order.key(from[i]) <= bound) ++i;
  return i;
}

HWY_API int32_t best_key(const float* from, int64_t length, SearchOrder order) {
  Ints best = hn::Set(kI32, SearchOrder::kWorst);
  for_each_vector(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const Vec x = hn::IfThenElse(first_lanes(count), load_first(from + i, count), splat(from[0]));
    best = hn::Max(best, keys_of(x, order));
  });
  return hn::GetLane(hn::MaxOfLanes(kI32, best));
}

// The first pass finds the block that holds the best element, and the second its place in there.
int64_t find_best_along(const float* from, int64_t length, SearchOrder order, bool last) {
  constexpr int64_t kSearchBlock = 512;
  int32_t best = SearchOrder::kWorst;
  int64_t start = 0;
  for (int64_t i = 0; i < length; i += kSearchBlock) {
    const int32_t key = best_key(from + i, HWY_MIN(kSearchBlock, length - i), order);
    if (key > best || (last && key == best)) {
      best = key;
      start = i;
    }
  }
  if (!last) return start + find_first_above(from + start, length - start, order, best - 1);
  int64_t position = HWY_MIN(start + kSearchBlock, length) - 1;
  while (order.key(from[position]) != best) --position;
  return position;
}

void find_best_across(const float* from, int64_t stride, int32_t length, int64_t lines,
                      SearchOrder order, bool last, int64_t* to, int64_t to_stride) {
  constexpr int64_t kSideBySide = 256;
  int32_t best[kSideBySide];
  int32_t positions[kSideBySide];
  const Ints margin = hn::Set(kI32, last ? 1 : 0);
  for (int64_t first = 0; first < lines; first += kSideBySide) {
    const int64_t width = HWY_MIN(kSideBySide, lines - first);
    for (int64_t i = 0; i < width; i += kLanes) {
      hn::StoreU(hn::Set(kI32, SearchOrder::kWorst), kI32, best + i);
      hn::StoreU(hn::Zero(kI32), kI32, positions + i);
    }
    for (int32_t position = 0; position < length; ++position) {
      const float* row = from + position * stride + first;
      for_each_vector(width, [&](int64_t i, int64_t count) HWY_ATTR {
        const Ints keys = keys_of(load_first(row + i, count), order);
        const Ints so_far = hn::LoadU(kI32, best + i);
        hn::StoreU(hn::Max(keys, so_far), kI32, best + i);
        hn::StoreU(hn::IfThenElse(hn::Gt(keys, hn::Sub(so_far, margin)), hn::Set(kI32, position),
                                  hn::LoadU(kI32, positions + i)),
                   kI32, positions + i);
      });
    }
    for (int64_t i = 0; i < width; ++i) to[(first + i) * to_stride] = positions[i];
  }
}

}  // namespace

constinit const SearchRoutines SearchRoutines::RIDGELINE_ISA{find_best_along, find_best_across,
                                                             find_first_above};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
