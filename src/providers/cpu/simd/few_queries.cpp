#include "providers/cpu/simd/few_queries.h"

#include "providers/cpu/prefetch.h"
#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kQueryRows = 4;  // Of a register tile.

// Two vectors of keys give even one query two chains to alternate between.
constexpr int kKeyVectors = kLanes == 16 ? 1 : 2;
constexpr int64_t kKeyGroup = kKeyVectors * kLanes;

// Values go by in runs that stay in L1 while each tile of the result passes over them.
constexpr int64_t kValueRun = 32;

// Rows that lie back to back are asked for a span ahead, a line of each of its four pages at a
// time. A core reads those faster side by side as one after another. All are in floats.
constexpr int64_t kCacheLineFloats = 16;
constexpr int64_t kPageFloats = 1024;
constexpr int64_t kSpanFloats = 4 * kPageFloats;
constexpr int64_t kRequestFloats = 4 * kCacheLineFloats;

// Does for the next `count` floats of `data`, from `used` on, their share of the asking.
HWY_API void request_share(const float* data, int64_t used, int64_t count) {
  if ((used & (kRequestFloats - 1)) >= count) return;
  const uintptr_t line =
      address_of(data, (used & -kSpanFloats) + ((used & (kSpanFloats - 1)) >> 2));
  RIDGELINE_UNROLL
  for (int64_t page = 0; page < 4; ++page) prefetch(line + page * kPageFloats * sizeof(float));
}

// Ahead of work on `count` rows from `row` on. Returns the `data` for request_share() in that work,
// which is in cache already where there is nothing more to ask for.
HWY_INLINE const float* look_ahead(const HeadRows& rows, int64_t row, int64_t count) {
  const int64_t all = rows.count + rows.following;
  if (rows.stride != rows.depth) {
    for (int64_t j = row + count; j < HWY_MIN(row + 2 * count, all); ++j) {
      for (int64_t i = 0; i < rows.depth; i += kCacheLineFloats) {
        prefetch(address_of(rows.first, j * rows.stride + i));
      }
    }
    return rows.first;
  }
  for (int64_t used = 0; row == 0 && !rows.announced && used < kSpanFloats;
       used += kRequestFloats) {
    request_share(rows.first, used, kRequestFloats);
  }
  const bool more = (row * rows.depth & -kSpanFloats) + kSpanFloats < all * rows.depth;
  return rows.first + (more ? kSpanFloats : 0);
}

// Four floats from each of the rows 0, 4, 8 and so on from `row`, side by side.
template <class Tag, class Address>
HWY_API hn::Vec<Tag> load_quads(Tag tag, const Address& address, int64_t row) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, address(row));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, address, row + hn::MaxLanes(half)),
                       load_quads(half, address, row));
  }
}

// Lane j of columns[i] becomes element i of row `row` + j. No shuffle has to cross 128 bits.
template <class Address>
HWY_API void load_columns(const Address& address, int64_t row, Vec (&columns)[4]) {
  const Vec r0 = load_quads(kF32, address, row);
  const Vec r1 = load_quads(kF32, address, row + 1);
  const Vec r2 = load_quads(kF32, address, row + 2);
  const Vec r3 = load_quads(kF32, address, row + 3);
  const Vec low02 = hn::InterleaveLower(kF32, r0, r2);
  const Vec low13 = hn::InterleaveLower(kF32, r1, r3);
  const Vec high02 = hn::InterleaveUpper(kF32, r0, r2);
  const Vec high13 = hn::InterleaveUpper(kF32, r1, r3);
  columns[0] = hn::InterleaveLower(kF32, low02, low13);
  columns[1] = hn::InterleaveUpper(kF32, low02, low13);
  columns[2] = hn::InterleaveLower(kF32, high02, high13);
  columns[3] = hn::InterleaveUpper(kF32, high02, high13);
}

// Scores the first group of `keys`. A ragged one repeats its last key.
template <int kRows, bool kRagged>
HWY_NOINLINE void score_group(const float* const* queries, const HeadRows& keys, const float* ahead,
                              int64_t used, float* out, int64_t out_stride) {
  Vec sums[kRows][kKeyVectors];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kKeyVectors; ++i) sums[i / kKeyVectors][i % kKeyVectors] = zero();
  const int64_t stride = keys.stride;
  const int64_t last = keys.count - 1;
  const float* first = keys.first;
  for (int64_t k = 0, depth = keys.depth; k < depth; k += 4) {
    const float* column = opaque(first + k);
    request_share(ahead, used + k * kKeyGroup, 4 * kKeyGroup);
    const auto address = [&](int64_t j) {
      return column + (kRagged ? HWY_MIN(j, last) : j) * stride;
    };
    RIDGELINE_UNROLL
    for (int v = 0; v < kKeyVectors; ++v) {
      // Or GCC keeps the broadcasts of one vector for the next, on the stack.
      asm volatile("" ::: "memory");
      Vec columns[4];
      load_columns(address, v * kLanes, columns);
      RIDGELINE_UNROLL
      for (int i = 0; i < 4 * kRows; ++i) {
        const int r = i % kRows;
        multiply_into(sums[r][v], splat(queries[r][k + i / kRows]), columns[i / kRows]);
      }
    }
  }
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kKeyVectors; ++i) {
    store(sums[i / kKeyVectors][i % kKeyVectors],
          out + i / kKeyVectors * out_stride + i % kKeyVectors * kLanes);
  }
}

template <bool kRagged>
constexpr decltype(&score_group<1, kRagged>) kScoreGroups[kQueryRows] = {
    score_group<1, kRagged>, score_group<2, kRagged>, score_group<3, kRagged>,
    score_group<4, kRagged>};

void score_keys(std::span<const float* const> queries, const HeadRows& keys, float* out,
                int64_t out_stride) {
  const auto rows = static_cast<int64_t>(queries.size());
  for (int64_t j = 0; j < keys.count; j += kKeyGroup) {
    const float* ahead = look_ahead(keys, j, kKeyGroup);
    const HeadRows rest{keys.first + j * keys.stride, keys.stride, keys.count - j, keys.depth};
    const auto* groups = rest.count < kKeyGroup ? kScoreGroups<true> : kScoreGroups<false>;
    for (int64_t r = 0; r < rows; r += kQueryRows) {
      groups[HWY_MIN(kQueryRows, rows - r) - 1](&queries[r], rest, ahead, j * keys.depth,
                                                out + r * out_stride + j, out_stride);
    }
  }
}

// Goes on with the chains in `out`. One vector may be short; several are whole.
template <int kRows, int kVectors>
HWY_NOINLINE void mix_tile(const float* weights, int64_t weight_stride, const HeadRows& values,
                           const float* ahead, int64_t used, float* out, int64_t out_stride) {
  const int64_t count = kVectors == 1 ? HWY_MIN(kLanes, values.depth) : kLanes;
  const auto fetch = [&](const float* from)
                         HWY_ATTR { return kVectors == 1 ? load_first(from, count) : load(from); };
  Vec sums[kRows][kVectors];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] =
        fetch(out + i / kVectors * out_stride + i % kVectors * kLanes);
  }
  const float* first = values.first;
  const int64_t stride = values.stride;
  for (int64_t j = 0, end = values.count; j < end; ++j) {
    const float* value = first + j * stride;
    request_share(ahead, used + j * kVectors * kLanes, kVectors * kLanes);
    Vec factors[kRows];
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r) factors[r] = splat(weights[r * weight_stride + j]);
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec part = fetch(value + v * kLanes);
      RIDGELINE_UNROLL
      for (int r = 0; r < kRows; ++r) multiply_into(sums[r][v], factors[r], part);
    }
  }
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    float* to = out + i / kVectors * out_stride + i % kVectors * kLanes;
    const Vec sum = sums[i / kVectors][i % kVectors];
    kVectors == 1 ? store_first(sum, to, count) : store(sum, to);
  }
}

// The sums, the weights and one part of a value must fit 16 registers.
constexpr int mix_vectors(int64_t rows) { return rows <= 3 ? 4 : 2; }

constexpr decltype(&mix_tile<1, 1>) kMixTiles[kQueryRows][2] = {
    {mix_tile<1, 1>, mix_tile<1, mix_vectors(1)>},
    {mix_tile<2, 1>, mix_tile<2, mix_vectors(2)>},
    {mix_tile<3, 1>, mix_tile<3, mix_vectors(3)>},
    {mix_tile<4, 1>, mix_tile<4, mix_vectors(4)>}};

void mix_values(const float* weights, int64_t weight_stride, int64_t rows, const HeadRows& values,
                float* out, int64_t out_stride) {
  for (int64_t r = 0; r < rows; ++r) {
    std::memset(out + r * out_stride, 0, values.depth * sizeof(float));
  }
  for (int64_t j = 0; j < values.count; j += kValueRun) {
    const float* ahead = look_ahead(values, j, kValueRun);
    for (int64_t r = 0; r < rows; r += kQueryRows) {
      const int64_t height = HWY_MIN(kQueryRows, rows - r);
      const int64_t width = mix_vectors(height) * kLanes;
      for (int64_t i = 0; i < values.depth;) {
        const HeadRows run{values.first + j * values.stride + i, values.stride,
                           HWY_MIN(kValueRun, values.count - j), values.depth - i};
        const bool wide = run.depth >= width;
        kMixTiles[height - 1][wide ? 1 : 0](weights + r * weight_stride + j, weight_stride, run,
                                            ahead, j * values.depth + i * run.count,
                                            out + r * out_stride + i, out_stride);
        i += wide ? width : kLanes;
      }
    }
  }
}

}  // namespace

constinit const FewQueryRoutines FewQueryRoutines::RIDGELINE_ISA{score_keys, mix_values};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
