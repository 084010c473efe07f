#include "providers/cpu/simd/byte_gemm.h"

#include <array>

#include "providers/cpu/simd/byte_tile.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kVectors = 2;
constexpr int64_t kWidth = kVectors * kLanes;
constexpr int64_t kStepBytes = kWidth * kStepDepth;

constexpr int32_t kEvenBytes = 0x00ff00ff;
constexpr std::array<uint8_t, kStepDepth> kShortOnes{1, 0, 1, 0};

// Unsigned, as 16-bit numbers.
HWY_API Ints odd_bytes(Ints bytes) {
  return hn::BitCast(kI32, hn::ShiftRight<8>(hn::BitCast(kU16, bytes)));
}

// The even or the odd bytes, signed.
template <bool kOdd>
HWY_API Ints signed_half(Ints bytes) {
  const auto shorts = hn::BitCast(kI16, bytes);
  return hn::BitCast(kI32, hn::ShiftRight<8>(kOdd ? shorts : hn::ShiftLeft<8>(shorts)));
}

// dot_byte_pairs() sums each two products of unsigned bytes in `a` and signed ones in `b` into 16
// bits. With every register live GCC would reorder these and spill, so their order is pinned.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

HWY_API Ints dot_byte_pairs(Ints a, Ints b) {
  Ints pairs;
  asm volatile("vpmaddubsw %2, %1, %0" : "=v"(pairs.raw) : "v"(a.raw), "v"(b.raw));
  return pairs;
}

// Both products come first, the second in the register of `a`.
HWY_API void add_byte_pairs(Ints (&sums)[kVectors], Ints a, const Ints (&b)[kVectors]) {
  Ints first;
  asm volatile(
      "vpmaddubsw %4, %3, %2\n\tvpmaddubsw %5, %3, %3\n\t"
      "vpaddw %2, %0, %0\n\tvpaddw %3, %1, %1"
      : "+v"(sums[0].raw), "+v"(sums[1].raw), "=&v"(first.raw), "+v"(a.raw)
      : "v"(b[0].raw), "v"(b[1].raw));
}

HWY_API void add_short_pairs(Ints& sum, Ints a, Ints b) {
  Ints pairs;
  asm volatile("vpmaddwd %2, %1, %0" : "=v"(pairs.raw) : "v"(a.raw), "v"(b.raw));
  asm volatile("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(pairs.raw));
}

// One instruction, where a shift would need a copy first.
HWY_API int64_t offset_of(int64_t step) {
  int64_t offset;
  asm("imul %2, %1, %0" : "=r"(offset) : "r"(step), "i"(kStepBytes) : "cc");
  return offset;
}

HWY_API Ints even_bytes(Ints bytes) {
  alignas(sizeof(Ints)) static constexpr auto kMask = [] {
    std::array<int32_t, kLanes> mask{};
    mask.fill(kEvenBytes);
    return mask;
  }();
#if HWY_TARGET == HWY_AVX3
  return hn::And(bytes, hn::Load(kI32, kMask.data()));
#else
  asm volatile("vpand %1, %0, %0" : "+x"(bytes.raw) : "m"(kMask));  // No register is left for it.
  return bytes;
#endif
}

#else

HWY_API int64_t offset_of(int64_t step) { return step * kStepBytes; }
HWY_API Ints even_bytes(Ints bytes) { return hn::And(bytes, hn::Set(kI32, kEvenBytes)); }

HWY_API Ints dot_byte_pairs(Ints a, Ints b) {
  const auto times = [](Ints x, Ints y)
                         HWY_ATTR { return hn::Mul(hn::BitCast(kI16, x), hn::BitCast(kI16, y)); };
  return hn::BitCast(kI32, hn::Add(times(even_bytes(a), signed_half<false>(b)),
                                   times(odd_bytes(a), signed_half<true>(b))));
}

HWY_API void add_byte_pairs(Ints (&sums)[kVectors], Ints a, const Ints (&b)[kVectors]) {
  RIDGELINE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const auto pairs = hn::BitCast(kI16, dot_byte_pairs(a, b[v]));
    sums[v] = hn::BitCast(kI32, hn::Add(hn::BitCast(kI16, sums[v]), pairs));
  }
}

HWY_API void add_short_pairs(Ints& sum, Ints a, Ints b) { sum = hn::Add(sum, dot_shorts(a, b)); }

#endif

// One slice of one panel, with its schedule.
struct Slice {
  const int8_t* weights;
  const uint8_t* order;
  const uint8_t* lengths;
  int64_t wide_steps;
  int64_t groups;
};

enum class Part : uint8_t { kEvenOfWide, kOddOfWide, kFirstOfGroup, kRestOfGroup };

template <Part kPart, int kRows>
HWY_API void multiply_step(const uint8_t* const (&rows)[kRows], const int8_t* weights, int64_t step,
                           Ints (&sums)[kRows][kVectors]) {
  constexpr bool kIsOdd = kPart == Part::kOddOfWide;
  constexpr bool kIsWide = kIsOdd || kPart == Part::kEvenOfWide;
  const int8_t* own = weights + offset_of(step);
  Ints right[kVectors];
  RIDGELINE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    right[v] = load_step(own, v);
    if constexpr (kIsWide) right[v] = signed_half<kIsOdd>(right[v]);
  }
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    Ints left = repeat_step(rows[r], step);
    if constexpr (kIsWide) left = kIsOdd ? odd_bytes(left) : even_bytes(left);
    if constexpr (kPart == Part::kRestOfGroup) add_byte_pairs(sums[r], left, right);
    RIDGELINE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (kIsWide) add_short_pairs(sums[r][v], left, right[v]);
      if constexpr (kPart == Part::kFirstOfGroup) sums[r][v] = dot_byte_pairs(left, right[v]);
    }
  }
}

// While the registers hold a group's 16-bit sums, the 32-bit ones stay in L1.
template <int kRows>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const Slice& slice, const uint8_t* left,
                                            int64_t left_stride, const int32_t* from,
                                            int64_t from_stride, int32_t* out) {
  const int8_t* weights = slice.weights;
  const uint8_t* rows[kRows];
  point_at_rows(left, left_stride, rows);

  Ints wide[kRows][kVectors];
  load_sums(from, from_stride, wide);
  const uint8_t* step = slice.order;
  for (const uint8_t* end = step + slice.wide_steps; step != end; ++step) {
    multiply_step<Part::kEvenOfWide>(rows, weights, *step, wide);
    // Loading the bytes again is cheaper than keeping them.
    multiply_step<Part::kOddOfWide>(rows, weights, *opaque(step), wide);
  }
  store_sums(wide, out);

  for (const uint8_t *length = slice.lengths, *last = length + slice.groups; length != last;
       ++length) {
    Ints narrow[kRows][kVectors];
    multiply_step<Part::kFirstOfGroup>(rows, weights, *step, narrow);
    step += *length;
    for (int64_t i = 1 - int64_t{*length}; i != 0; ++i) {
      multiply_step<Part::kRestOfGroup>(rows, weights, step[i], narrow);
    }
    // Loaded for each group, as no register can keep it.
    const Ints ones = repeat_step(opaque(kShortOnes.data()), 0);
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      int32_t* at = out + i / kVectors * kSumStride + i % kVectors * kLanes;
      const Ints widened = dot_shorts(narrow[i / kVectors][i % kVectors], ones);
      hn::StoreU(hn::Add(widened, hn::LoadU(kI32, at)), kI32, at);
    }
  }
}

constexpr auto kInOrder = [] {
  std::array<uint8_t, kMaxSliceSteps> order{};
  for (size_t i = 0; i < order.size(); ++i) order[i] = static_cast<uint8_t>(i);
  return order;
}();

// 128 times any two weights fits 16 bits.
void add_top_bits(const ByteBlock& block) {
  const Ints ones = repeat_step(kShortOnes.data(), 0);
  const int64_t panel_bytes = block.slicing.steps * kStepBytes;
  const int64_t columns = block.panel_count * kWidth;
  for (const TopBits& top : block.top_bits) {
    const Ints left = hn::Set(kI32, static_cast<int32_t>(top.bits));
    const int8_t* weights = block.panels + top.step * kStepBytes;
    int32_t* sums = block.sums + top.row * kSumStride;
    for (int64_t column = 0; column < columns; column += kWidth, weights += panel_bytes) {
      RIDGELINE_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        int32_t* at = sums + column + v * kLanes;
        const Ints product = dot_shorts(dot_byte_pairs(left, load_step(weights, v)), ones);
        hn::StoreU(hn::Add(product, hn::LoadU(kI32, at)), kI32, at);
      }
    }
  }
}

int64_t list_top_bits(const uint8_t* left, int64_t left_stride, int64_t rows, int64_t steps,
                      std::span<TopBits> found) {
  constexpr uint32_t kTopBits = 0x80808080;
  constexpr int64_t kWordSteps = 64;
  size_t count = 0;
  for (int64_t row = 0; row < rows; ++row, left += left_stride) {
    const auto bits_of = [left](int64_t step) {
      uint32_t four;
      std::memcpy(&four, left + step * kStepDepth, sizeof four);
      return four & kTopBits;
    };
    // A word of flags at a time, so that only the loop over its set bits is hard to predict.
    for (int64_t first = 0; first < steps; first += kWordSteps) {
      const int64_t length = HWY_MIN(kWordSteps, steps - first);
      uint64_t flags = 0;
      int64_t i = 0;
      for (; i + kLanes <= length; i += kLanes) {
        const Ints bytes =
            load_step(reinterpret_cast<const int8_t*>(left) + (first + i) * kStepDepth, 0);
        const Ints tops = hn::And(bytes, hn::Set(kI32, static_cast<int32_t>(kTopBits)));
        std::conditional_t<(kLanes > 8), uint16_t, uint8_t> lanes[8];
        hn::StoreMaskBits(kI32, hn::Ne(tops, hn::Zero(kI32)), reinterpret_cast<uint8_t*>(lanes));
        flags |= uint64_t{lanes[0]} << i;
      }
      for (; i < length; ++i) flags |= uint64_t{bits_of(first + i) != 0} << i;
      if (count + hwy::PopCount(flags) > found.size()) return -1;
      for (; flags != 0; flags &= flags - 1) {
        const int64_t step = first + __builtin_ctzll(flags);
        found[count++] = {bits_of(step), static_cast<uint32_t>(row), static_cast<uint32_t>(step)};
      }
    }
  }
  return static_cast<int64_t>(count);
}

void multiply_bytes(const ByteBlock& block) {
  const Slicing& slicing = block.slicing;
  const int64_t tiles = (block.rows + kByteTileRows - 1) / kByteTileRows;
  const uint8_t* schedule = block.schedules;
  Slice slice{.weights = block.panels, .order = kInOrder.data()};
  for (int64_t column = 0; column < block.panel_count * kWidth; column += kWidth) {
    int64_t first = 0;
    do {
      const int64_t steps = HWY_MIN(slicing.slice_steps, slicing.steps - first);
      slice.wide_steps = steps;
      if (schedule != nullptr) {
        Schedule counts;
        std::memcpy(&counts, schedule, sizeof counts);
        slice.order = schedule + sizeof counts;
        slice.lengths = slice.order + steps;
        slice.wide_steps = counts.wide_steps;
        slice.groups = counts.groups;
        schedule += slicing.schedule_bytes;
        for (int64_t i = 0; i < slicing.schedule_bytes; i += kLineBytes) {
          prefetch(address_of(schedule, i + kLineBytes));
        }
      }
      // Each tile asks for its share of the next slice at once: the steps' loop has no slot to
      // spare.
      const int64_t share = (steps * kStepBytes / kLineBytes + tiles) / tiles * kLineBytes;
      const uintptr_t next = address_of(slice.weights, steps * kStepBytes);
      for_each_tile(block.rows, tiles, [&](auto height, int64_t row, int64_t index) HWY_ATTR {
        for (int64_t i = 0; i < share; i += kLineBytes) prefetch(next + index * share + i);
        int32_t* out = block.sums + row * kSumStride + column;
        multiply_tile<height()>(slice, block.left + row * block.left_stride + first * kStepDepth,
                                block.left_stride, first == 0 ? block.start + column : out,
                                first == 0 ? 0 : kSumStride, out);
      });
      slice.weights += steps * kStepBytes;
      first += steps;
    } while (first < slicing.steps);
  }
  add_top_bits(block);
}

}  // namespace

constinit const ByteGemmRoutines ByteGemmRoutines::RIDGELINE_ISA{kByteTileRows, kWidth,
                                                                 multiply_bytes, list_top_bits};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
