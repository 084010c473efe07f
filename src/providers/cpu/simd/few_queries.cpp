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

constexpr int64_t kFloatsPerLine = 16;

// Asks for rows ahead of their use, a line for each line that is used. Rows that lie back to back
// are asked for four pages side by side, which a core reads half as fast again as one after
// another.
class Lookahead {
 public:
  HWY_INLINE explicit Lookahead(const HeadRows& rows)
      : first_(rows.first),
        stride_(rows.stride),
        dense_floats_(rows.stride == rows.depth ? (rows.count + rows.following) * rows.depth : 0) {
    for (int64_t at = 0; at < kSpan && dense_floats_ > 0; at += kFloatsPerLine) request(at);
  }

  // `used` floats have been gone through, and this row is at that column.
  HWY_INLINE void advance(int64_t used, int64_t row, int64_t column) const {
    if (dense_floats_ > 0) return request(used + kSpan);
    prefetch(address_of(first_, (row + kRowsAhead) * stride_ + column));
  }

 private:
  static constexpr int64_t kPage = 1024;
  static constexpr int64_t kSpan = 4 * kPage;
  static constexpr int64_t kRowsAhead = 32;

  HWY_INLINE void request(int64_t at) const {
    const int64_t line = (at & (kSpan - 1)) >> 4;
    const int64_t offset = (at & -kSpan) + (line & 3) * kPage + (line >> 2) * kFloatsPerLine;
    if (offset < dense_floats_) prefetch(address_of(first_, offset));
  }

  const float* first_;
  int64_t stride_;
  int64_t dense_floats_;
};

// Where a tile's part of the rows starts.
struct Corner {
  Lookahead lookahead;
  int64_t row;
  int64_t column;
  int64_t used;
};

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
HWY_NOINLINE void score_group(const float* const* queries, const HeadRows& keys,
                              const Corner& start, float* out, int64_t out_stride) {
  const Corner corner = start;
  Vec sums[kRows][kKeyVectors];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kKeyVectors; ++i) sums[i / kKeyVectors][i % kKeyVectors] = zero();
  const int64_t stride = keys.stride;
  const int64_t last = keys.count - 1;
  for (int64_t k = 0; k < keys.depth; k += 4) {
    const float* column = opaque(keys.first + k);
    // Four turns use up a line of each key, so each asks for a quarter as many.
    const int64_t row = corner.row + (k >> 2 & 3) * (kKeyGroup / 4);
    RIDGELINE_UNROLL
    for (int64_t j = 0; j < kKeyGroup / 4; ++j) {
      corner.lookahead.advance(corner.used + k * kKeyGroup + j * kFloatsPerLine, row + j, k);
    }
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
  if (keys.count <= 0) return;
  const Lookahead lookahead(keys);
  for (int64_t j = 0; j < keys.count; j += kKeyGroup) {
    const Corner corner{lookahead, j, 0, j * keys.depth};
    const HeadRows rest{keys.first + j * keys.stride, keys.stride, keys.count - j, keys.depth};
    const auto* groups = rest.count < kKeyGroup ? kScoreGroups<true> : kScoreGroups<false>;
    for (int64_t r = 0; r < rows; r += kQueryRows) {
      groups[HWY_MIN(kQueryRows, rows - r) - 1](&queries[r], rest, corner, out + r * out_stride + j,
                                                out_stride);
    }
  }
}

// Goes on with the chains in `out`. One vector may be short; several are whole.
template <int kRows, int kVectors>
HWY_NOINLINE void mix_tile(const float* weights, int64_t weight_stride, const HeadRows& values,
                           const Corner& start, float* out, int64_t out_stride) {
  const Corner corner = start;
  const int64_t count = kVectors == 1 ? HWY_MIN(kLanes, values.depth) : kLanes;
  const auto fetch = [&](const float* from)
                         HWY_ATTR { return kVectors == 1 ? load_first(from, count) : load(from); };
  Vec sums[kRows][kVectors];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] =
        fetch(out + i / kVectors * out_stride + i % kVectors * kLanes);
  }
  const int64_t stride = values.stride;
  for (int64_t j = 0; j < values.count; ++j) {
    const float* value = values.first + j * stride;
    RIDGELINE_UNROLL
    for (int64_t i = 0; i < kVectors * kLanes; i += kFloatsPerLine) {
      corner.lookahead.advance(corner.used + j * kVectors * kLanes + i, corner.row + j,
                               corner.column + i);
    }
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
  if (values.count <= 0) return;
  const Lookahead lookahead(values);
  for (int64_t j = 0; j < values.count; j += kValueRun) {
    for (int64_t r = 0; r < rows; r += kQueryRows) {
      const int64_t height = HWY_MIN(kQueryRows, rows - r);
      const int64_t width = mix_vectors(height) * kLanes;
      for (int64_t i = 0; i < values.depth;) {
        const HeadRows run{values.first + j * values.stride + i, values.stride,
                           HWY_MIN(kValueRun, values.count - j), values.depth - i};
        const Corner corner{lookahead, j, i, j * values.depth + i * run.count};
        const bool wide = run.depth >= width;
        kMixTiles[height - 1][wide ? 1 : 0](weights + r * weight_stride + j, weight_stride, run,
                                            corner, out + r * out_stride + i, out_stride);
        i += wide ? width : kLanes;
      }
    }
  }
}

}  // namespace

constinit const FewQueryRoutines FewQueryRoutines::RIDGELINE_ISA{score_keys, mix_values};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
