// Searches for the greatest or least floats. They compare integer keys, which order NaN too.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace ridgeline::cpu {

// Gives the wanted floats the greatest keys. Both zeros have the same one, as have all NaNs.
struct SearchOrder {
  static constexpr int32_t kBest = std::numeric_limits<int32_t>::max();
  static constexpr int32_t kWorst = -kBest;

  int32_t key(float x) const {
    const int32_t size = std::bit_cast<int32_t>(x) & kBest;
    if (size > std::bit_cast<int32_t>(std::numeric_limits<float>::infinity())) return nan_key;
    return (std::bit_cast<int32_t>(x) < 0) == greatest ? -size : size;
  }

  bool greatest = true;
  int32_t nan_key = kBest;
};

struct SearchRoutines {
  // The position of the first best element, or of the last.
  int64_t (*best_along)(const float* from, int64_t length, SearchOrder order, bool last);

  // The same for `lines` lines that lie side by side, each with its elements `stride` apart.
  void (*best_across)(const float* from, int64_t stride, int32_t length, int64_t lines,
                      SearchOrder order, bool last, int64_t* to, int64_t to_stride);

  // The position of the first element whose key is above `bound`; `length` if there is none.
  int64_t (*first_above)(const float* from, int64_t length, SearchOrder order, int32_t bound);

  static const SearchRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
