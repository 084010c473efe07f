// The inner loops of the integer products: unsigned bytes on the left times signed ones on the
// right, summed exactly in 32 bits.
//
// The right operand is packed into panels of `panel_width` columns. A *step* of a panel is four
// rows of it, with each column's four bytes together, as VNNI takes them.
//
// Without VNNI the fastest instruction adds pairs of products in 16 bits, and saturates. But the
// weights are known: with activations of at most 255, a 16-bit lane is safe for as long as its
// positive weights add up to at most 128, and its negative ones too. So packing gives each *slice*
// of a panel a *schedule*. It sorts the steps, whose order does not matter to an integer sum, into
// groups that are safe to add up in 16 bits before widening. The few steps that are not safe even
// alone are *wide*, and multiply in 16 bits.
//
// After a ReLU few activations reach 128, and without those a lane has twice the room. So a slice
// has a second schedule, for activations whose top bits are taken out and multiplied apart.
#pragma once

#include <cstdint>
#include <span>

namespace ridgeline::cpu {

inline constexpr int64_t kStepDepth = 4;

// A schedule names a step by one byte.
inline constexpr int64_t kMaxSliceSteps = 256;

// Sums are made and rescaled in blocks of at most this many columns, whose rows lie so far apart
// that a tile's do not meet in one set of L1.
inline constexpr int64_t kSumColumns = 64;
inline constexpr int64_t kSumStride = 80;

// In memory it is followed by a byte for each step: the wide ones, and then those of each group.
// After them comes a byte for each group, its length.
struct Schedule {
  uint16_t wide_steps;
  uint16_t groups;
};

// How each panel is cut, and where its schedules lie.
struct Slicing {
  int64_t steps = 0;        // Of a panel.
  int64_t slice_steps = 1;  // Of each slice but the last.
  int64_t schedule_bytes = 0;
};

// The top bits of a left row's four bytes in one step.
struct TopBits {
  uint32_t bits;
  uint32_t row;
  uint32_t step;
};

struct ByteBlock {
  const uint8_t* left = nullptr;  // Each row has whole steps.
  int64_t left_stride = 0;
  int64_t rows = 0;
  const int8_t* panels = nullptr;
  int64_t panel_count = 0;
  Slicing slicing;
  const uint8_t* schedules =
      nullptr;                     // One for each slice of each panel. Null: all steps are wide.
  const int32_t* start = nullptr;  // What each column's sums start from.
  int32_t* sums = nullptr;
  std::span<const TopBits> top_bits;  // Those that `left` has lost.
};

struct ByteGemmRoutines {
  int64_t tile_rows;
  int64_t panel_width;

  // While it works on one part of the panels, it prefetches what follows that in memory.
  void (*multiply)(const ByteBlock& block);

  // Lists the steps of the rows that have top bits, and returns how many. If they are more than
  // `found` holds, it gives up and returns -1. Null in routines that read no schedules.
  int64_t (*find_top_bits)(const uint8_t* left, int64_t left_stride, int64_t rows, int64_t steps,
                           std::span<TopBits> found);

  static const ByteGemmRoutines avx512, avx2, baseline, neon, avx512_vnni, avx_vnni;
};

}  // namespace ridgeline::cpu
