// The routines of coded_bytes.h, for any way of multiplying bytes. A `Dot` has:
//
//   add(partial, codes, bytes)   adds each lane's four products to what `partial` holds
//   first(codes, bytes)          the same, from nothing
//   total(partial)               each lane's sum
//   kTakesBytes                  whether codes may be whole bytes; if not, they are below 16
#pragma once

#include <cfloat>

#include "providers/cpu/simd/code_words.h"
#include "providers/cpu/simd/coded_bytes.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

template <int kGroup>
HWY_API void round_group(const float* from, std::byte* to) {
  constexpr float kSteps = 127;
  // As integers, the magnitudes of floats keep their order, and NaN is the greatest.
  Ints widest = hn::Zero(kI32);
  RIDGELINE_UNROLL
  for (int i = 0; i < kGroup; i += kLanes) {
    widest = hn::Max(widest, hn::BitCast(kI32, hn::Abs(load(from + i))));
  }
  const Vec most = hn::BitCast(kF32, hn::MaxOfLanes(kI32, widest));
  const Vec factor = hn::Min(hn::Div(splat(kSteps), most), splat(FLT_MAX));
  const hn::Rebind<int8_t, hn::ScalableTag<float>> narrow;
  Ints sum = hn::Zero(kI32);
  RIDGELINE_UNROLL
  for (int i = 0; i < kGroup; i += kLanes) {
    const Ints steps = hn::NearestInt(hn::Mul(load(from + i), factor));
    sum = hn::Add(sum, steps);
    hn::StoreU(hn::DemoteTo(narrow, steps), narrow, reinterpret_cast<int8_t*>(to) + i);
  }
  // Adding 0 times the greatest makes the scale NaN if that is infinite.
  const float greatest = hn::GetLane(most);
  const float facts[2] = {greatest / kSteps + greatest * 0,
                          static_cast<float>(hn::GetLane(hn::SumOfLanes(kI32, sum)))};
  std::memcpy(to + kGroup, facts, sizeof(facts));
}

template <int kGroup>
HWY_API void round_groups(const float* row, int64_t depth, std::byte* to, int64_t stride) {
  for (; depth >= kGroup; depth -= kGroup, row += kGroup, to += stride)
    round_group<kGroup>(row, to);
  if (depth == 0) return;
  float last[kGroup] = {};
  std::memcpy(last, row, depth * sizeof(float));
  round_group<kGroup>(last, to);
}

HWY_MAYBE_UNUSED void round_row_to_bytes(const float* row, int64_t depth, int64_t group, int bits,
                                         std::byte* groups, int64_t stride) {
  group == 16 ? round_groups<16>(row, depth, groups, stride)
              : round_groups<32>(row, depth, groups, stride);
  if (bits == 8) return;
  // In a pass of its own: a wide load just behind narrow stores would wait for them.
  alignas(16) static constexpr uint8_t kOrders[2][16] = {
      {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
      {0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15}};
  const hn::Full128<uint8_t> tag;
  const auto order = hn::Load(tag, kOrders[bits == 4 ? 1 : 0]);
  for (int64_t k = 0; k < depth; k += group, groups += stride) {
    for (int64_t i = 0; i < group; i += 16) {
      auto* bytes = reinterpret_cast<uint8_t*>(groups + i);
      hn::StoreU(hn::TableLookupBytes(hn::LoadU(tag, bytes), order), tag, bytes);
    }
  }
}

template <class T>
HWY_API T read_at(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

// One group's integer sums. Step i takes four bytes of each row, and the codes `codes_of(i, v)`.
template <class Dot, int kGroup, int kRows, int kVectors, class Codes>
HWY_API void sum_group(const std::byte* groups, const Codes& codes_of,
                       Ints (&sums)[kRows][kVectors]) {
  RIDGELINE_UNROLL
  for (int step = 0; step < kGroup / 4; ++step) {
    Ints codes[kVectors];
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) codes[v] = hn::BitCast(kI32, codes_of(step, v));
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Ints bytes =
          hn::Set(kI32, read_at<int32_t>(groups + r * rounded_group_bytes(kGroup) + 4 * step));
      RIDGELINE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (step == 0) {
          sums[r][v] = Dot::first(codes[v], bytes);
        } else {
          Dot::add(sums[r][v], codes[v], bytes);
        }
      }
    }
  }
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] = Dot::total(sums[i / kVectors][i % kVectors]);
  }
}

template <class Dot, int kBits, int kGroup, int kRows, int kVectors>
HWY_API void sum_products(const std::byte* groups, const std::byte* codes,
                          Ints (&sums)[kRows][kVectors]) {
  constexpr int kPlanes = 8 / kBits;
  const auto word = [&](int index, int v) HWY_ATTR {
    return load_words(codes + (index * kCodedPanel + v * kLanes) * 4);
  };
  if constexpr (kBits < 8 || Dot::kTakesBytes) {
    sum_group<Dot, kGroup>(
        groups,
        [&](int step, int v)
            HWY_ATTR { return plane_of<kBits>(word(step / kPlanes, v), step % kPlanes); },
        sums);
  } else {
    Ints high[kRows][kVectors];
    sum_group<Dot, kGroup>(
        groups, [&](int step, int v) HWY_ATTR { return plane_of<4>(word(step, v), 1); }, high);
    groups = opaque(groups);  // Or GCC saves each broadcast of the first half for the second.
    sum_group<Dot, kGroup>(
        groups, [&](int step, int v) HWY_ATTR { return plane_of<4>(word(step, v), 0); }, sums);
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      Ints& sum = sums[i / kVectors][i % kVectors];
      sum = hn::Add(sum, hn::ShiftLeft<4>(high[i / kVectors][i % kVectors]));
    }
  }
}

template <class Dot, int kBits, int kGroup, int kRows>
HWY_NOINLINE void multiply_byte_tile(const CodedStrip& strip, const ByteTile& tile) {
  // One row takes as much of the panel as it can, so that the weights are one stream.
  constexpr int kVectors = HWY_MIN(kCodedPanel / kLanes, kRows == 1 ? 4 : 2);
  constexpr int64_t kGroupCodes = kCodedPanel * kGroup * kBits / 8;
  for (int64_t column = 0; column < kCodedPanel; column += kVectors * kLanes) {
    Vec totals[kRows][kVectors];
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) totals[i / kVectors][i % kVectors] = zero();
    const std::byte* groups = tile.groups;
    const std::byte* codes = strip.codes + column * 4;
    const float* scales = strip.scales + column;
    const float* zero_points = strip.zero_points + column;
    for (int64_t k = 0, left = strip.block; k < strip.depth; k += kGroup) {
      if (kRows == 1 || (tile.is_first && column == 0)) {
        prefetch_stream(codes, kGroupCodes);
        prefetch_stream(scales, kCodedPanel * sizeof(float), 256);
      }
      Ints sums[kRows][kVectors];
      sum_products<Dot, kBits, kGroup>(groups, codes, sums);
      RIDGELINE_UNROLL
      for (int r = 0; r < kRows; ++r, groups += rounded_group_bytes(kGroup)) {
        const Vec scale = splat(read_at<float>(groups + kGroup));
        const Vec sum = splat(read_at<float>(groups + kGroup + sizeof(float)));
        RIDGELINE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const Vec centred =
              hn::NegMulAdd(load(zero_points + v * kLanes), sum, hn::ConvertTo(kF32, sums[r][v]));
          totals[r][v] =
              hn::MulAdd(centred, hn::Mul(load(scales + v * kLanes), scale), totals[r][v]);
        }
      }
      codes += kGroupCodes;
      left -= kGroup;
      if (left > 0) continue;
      left = strip.block;
      scales += kCodedPanel;
      zero_points += strip.zero_step;
    }
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      store(totals[i / kVectors][i % kVectors],
            tile.out + i / kVectors * tile.out_stride + column + i % kVectors * kLanes);
    }
  }
}

using ByteTileFunction = void (*)(const CodedStrip&, const ByteTile&);

template <class Dot, int kBits, int kGroup>
constexpr ByteTileFunction kByteTiles[kByteTileRows] = {
    multiply_byte_tile<Dot, kBits, kGroup, 1>, multiply_byte_tile<Dot, kBits, kGroup, 2>,
    multiply_byte_tile<Dot, kBits, kGroup, 3>, multiply_byte_tile<Dot, kBits, kGroup, 4>};

template <class Dot, int kGroup>
HWY_API const ByteTileFunction* byte_tiles_for(DType codes) {
  if (codes == DType::kUint2) return kByteTiles<Dot, 2, kGroup>;
  return codes == DType::kUint4 ? kByteTiles<Dot, 4, kGroup> : kByteTiles<Dot, 8, kGroup>;
}

template <class Dot>
void multiply_bytes_with(const CodedStrip& strip, const ByteTile& tile) {
  const ByteTileFunction* tiles = tile.group == 16 ? byte_tiles_for<Dot, 16>(strip.dtype)
                                                   : byte_tiles_for<Dot, 32>(strip.dtype);
  tiles[tile.rows - 1](strip, tile);
}

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
