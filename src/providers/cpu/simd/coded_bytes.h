// The inner loops of products with a weight of unsigned integer codes, where the activations may be
// rounded to int8. The panels are those of coded.h.
//
// Each group of 16 or 32 activations has a scale. Its products with the codes are summed exactly as
// integers, and an output is one chain of FMAs over the groups. So its bits depend on neither the
// number of rows nor the instructions that multiply bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "providers/cpu/simd/coded.h"

namespace ridgeline::cpu {

// Rows are rounded and multiplied in tiles of at most this many.
inline constexpr int64_t kByteTileRows = 4;

// A tile holds its rows' first groups, then their second ones... Each is its bytes, in the order
// that the codes come out of their words, and then as floats its scale and the sum of its bytes.
constexpr int64_t rounded_group_bytes(int64_t group) { return group + 2 * int64_t{sizeof(float)}; }

struct ByteTile {
  const std::byte* groups;
  int64_t rows;
  int64_t group;
  float* out;  // Takes kCodedPanel sums for each row.
  int64_t out_stride;
  bool is_first;  // To cross its panel, which then comes from memory.
};

struct CodedByteRoutines {
  // Rounds a row for codes of `bits`. Its groups go `stride` bytes apart; the last is filled up.
  void (*round_row)(const float* row, int64_t depth, int64_t group, int bits, std::byte* groups,
                    int64_t stride);

  // The strip is a whole panel, and its depth and block are whole groups.
  void (*multiply)(const CodedStrip& strip, const ByteTile& tile);

  static const CodedByteRoutines avx512, avx2, baseline, neon, avx512_vnni, avx_vnni;
};

}  // namespace ridgeline::cpu
