#include "providers/cpu/simd/quantize.h"

#include <bit>
#include <cmath>

#include "providers/cpu/simd/codes.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// Floats near this are whole numbers, so adding it rounds to the nearest even, and leaves the
// result in the lowest bits. A value that has had it added is *lifted*.
constexpr float kLift = 0x1.8p23F;

HWY_API Vec lifted_quotient(Vec x, Vec scale) { return hn::Add(hn::Div(x, scale), splat(kLift)); }

HWY_API Vec lifted_product(Vec x, Vec factor) {
#if HWY_NATIVE_FMA || HWY_ARCH_ARM_A64
  return hn::MulAdd(x, factor, splat(kLift));
#else
  // The product of two floats is exact as a double, whose own lift is 2^29 times as large.
  constexpr hn::ScalableTag<double> kWide;
  constexpr hn::Rebind<float, decltype(kWide)> kHalf;
  const auto rounded = [&](auto a, auto b) HWY_ATTR {
    const auto lift = hn::Set(kWide, 0x1.8p52);
    const auto exact = hn::Mul(hn::PromoteTo(kWide, a), hn::PromoteTo(kWide, b));
    return hn::DemoteTo(kHalf, hn::Sub(hn::Add(exact, lift), lift));
  };
  return hn::Add(hn::Combine(kF32, rounded(hn::UpperHalf(kHalf, x), hn::UpperHalf(kHalf, factor)),
                             rounded(hn::LowerHalf(x), hn::LowerHalf(factor))),
                 splat(kLift));
#endif
}

// The lifted code for a lifted level.
HWY_API Vec saturated(Vec level, Vec zero, bool is_signed) {
  const float least = is_signed ? kLift - 128 : kLift;
  return at_most(at_least(splat(least), hn::Add(level, zero)), splat(least + 255));
}

HWY_API Vec codes_as_floats(const uint8_t* from, int64_t count, bool is_signed) {
  return hn::ConvertTo(kF32, load_codes(from, count, is_signed));
}

enum class Direction : uint8_t { kQuantize, kRequantize, kDequantize };

template <Direction kDirection, bool kIsSigned>
HWY_FLATTEN void recode(const LoopOperand* inputs, const LoopOperand& out, int64_t rows,
                        int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const auto reader = [&](int index, auto holds_codes) HWY_ATTR {
      const std::byte* line = inputs[index].data + row * inputs[index].row_bytes;
      const auto read = [line, holds_codes](int64_t i, int64_t count) HWY_ATTR {
        if constexpr (holds_codes) {
          return codes_as_floats(reinterpret_cast<const uint8_t*>(line) + i, count, kIsSigned);
        } else {
          return load_first(reinterpret_cast<const float*>(line) + i, count);
        }
      };
      const bool repeats = inputs[index].repeats;
      const Vec first = splat(hn::GetLane(read(0, 1)));
      return [=](int64_t i, int64_t count) HWY_ATTR { return repeats ? first : read(i, count); };
    };
    const auto x = reader(0, std::bool_constant<kDirection == Direction::kDequantize>());
    const auto scale = reader(1, std::false_type());
    const auto zero = reader(2, std::true_type());
    std::byte* to = out.data + row * out.row_bytes;
    for_each_vector(columns, [&](int64_t i, int64_t count) HWY_ATTR {
      if constexpr (kDirection == Direction::kDequantize) {
        store_first(hn::Mul(hn::Sub(x(i, count), zero(i, count)), scale(i, count)),
                    reinterpret_cast<float*>(to) + i, count);
      } else {
        const Vec level = kDirection == Direction::kQuantize
                              ? lifted_quotient(x(i, count), scale(i, count))
                              : lifted_product(x(i, count), scale(i, count));
        store_codes(hn::BitCast(kI32, saturated(level, zero(i, count), kIsSigned)),
                    reinterpret_cast<uint8_t*>(to) + i, count);
      }
    });
  }
}

template <bool kIsSigned>
VectorLoop find_recoding(std::string_view op) {
  if (op == "Quantize") return recode<Direction::kQuantize, kIsSigned>;
  if (op == "Requantize") return recode<Direction::kRequantize, kIsSigned>;
  return op == "DequantizeByte" ? recode<Direction::kDequantize, kIsSigned> : nullptr;
}

VectorLoop find_quantize_loop(std::string_view op, bool is_signed) {
  return is_signed ? find_recoding<true>(op) : find_recoding<false>(op);
}

// A loop over the vectors of a part of a row.
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name.
#define RIDGELINE_EACH(v) RIDGELINE_UNROLL for (int v = 0; (v) < kParts; ++(v))

template <int kParts>
HWY_API void bound(const Bounds& bounds, Vec (&x)[kParts]) {
  if (!bounds.apply) return;
  RIDGELINE_EACH(v) x[v] = at_most(at_least(x[v], splat(bounds.low)), splat(bounds.high));
}

template <bool kIsSigned, int kParts>
HWY_API void add_residual(const uint8_t* codes, const Coding& coding, int64_t count,
                          Vec (&x)[kParts]) {
  RIDGELINE_EACH(v) {
    const Ints level =
        hn::Sub(load_codes(codes + v * kLanes, count, kIsSigned), hn::Set(kI32, coding.zero));
    x[v] = hn::Add(x[v], hn::Mul(hn::ConvertTo(kF32, level), splat(coding.scale)));
  }
}

// Saturates lifted levels plus the zero point, and stores `count` codes of each. Packing with
// saturation takes half the instructions of bounding floats first.
template <int kParts>
HWY_API void store_levels(const Vec (&levels)[kParts], const Coding& coding, uint8_t* to,
                          int64_t count) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (kParts % 4 == 0) {
    const int32_t zero_level =
        std::bit_cast<int32_t>(kLift) - coding.zero - (coding.is_signed ? 128 : 0);
    Ints codes[kParts];
    RIDGELINE_EACH(v) {
      codes[v] = hn::Sub(hn::BitCast(kI32, at_least(zero(), levels[v])), hn::Set(kI32, zero_level));
    }
    constexpr hn::ScalableTag<int16_t> kShorts;
    static constexpr int32_t kOrder[] = {0, 4, 1, 5, 2, 6, 3, 7};
    RIDGELINE_UNROLL
    for (int v = 0; v < kParts; v += 4) {
      Ints bytes;
      asm("vpackuswb %2, %1, %0"
          : "=x"(bytes.raw)
          : "x"(hn::ReorderDemote2To(kShorts, codes[v], codes[v + 1]).raw),
            "x"(hn::ReorderDemote2To(kShorts, codes[v + 2], codes[v + 3]).raw));
      bytes = hn::TableLookupLanes(bytes, hn::SetTableIndices(kI32, kOrder));
      hn::StoreU(hn::Xor(hn::BitCast(kU8, bytes), hn::Set(kU8, coding.is_signed ? 0x80 : 0)), kU8,
                 to + v * kLanes);
    }
    return;
  }
#endif
  const Vec zero = splat(static_cast<float>(coding.zero));
  RIDGELINE_EACH(v) {
    store_codes(hn::BitCast(kI32, saturated(levels[v], zero, coding.is_signed)), to + v * kLanes,
                count);
  }
}

// Several vectors at a time hide the latency of so long a chain, and share the cost of asking which
// steps apply. `count` lanes of each are real.
template <int kParts>
HWY_API void rescale_part(const int32_t* sums, const Rescale& steps, std::byte* out, int64_t row,
                          int64_t column, int64_t count) {
  const auto at = [column](int v) { return column + v * kLanes; };
  Vec x[kParts];
  RIDGELINE_EACH(v) x[v] = hn::ConvertTo(kF32, hn::LoadU(kI32, sums + at(v)));
  if (steps.scales != nullptr) {
    RIDGELINE_EACH(v) x[v] = hn::Mul(x[v], load(steps.scales + at(v)));
  }
  if (steps.biases != nullptr) {
    RIDGELINE_EACH(v) x[v] = hn::Add(x[v], load(steps.biases + at(v)));
  }
  if (steps.addend.data != nullptr) {
    const float* addend = steps.addend.data + row * steps.addend.stride;
    RIDGELINE_EACH(v) x[v] = hn::Add(x[v], load_first(addend + at(v), count));
  }
  bound(steps.bounds, x);
  if (steps.factors == nullptr) {
    RIDGELINE_EACH(v) store_first(x[v], reinterpret_cast<float*>(out) + at(v), count);
    return;
  }

  if (steps.divides) {
    RIDGELINE_EACH(v) x[v] = lifted_quotient(x[v], load(steps.factors + at(v)));
  } else {
    RIDGELINE_EACH(v) x[v] = lifted_product(x[v], load(steps.factors + at(v)));
  }
  uint8_t* codes = reinterpret_cast<uint8_t*>(out) + column;
  if (steps.residual.data == nullptr) return store_levels(x, steps.coding, codes, count);

  const float least =
      kLift - static_cast<float>(steps.coding.zero + (steps.coding.is_signed ? 128 : 0));
  RIDGELINE_EACH(v) {
    const Vec level = at_most(at_least(splat(least), x[v]), splat(least + 255));
    x[v] = hn::Mul(hn::Sub(level, splat(kLift)), splat(steps.coding.scale));
  }
  const uint8_t* residual = steps.residual.data + row * steps.residual.stride;
  if (steps.residual_coding.is_signed) {
    add_residual<true>(residual + column, steps.residual_coding, count, x);
  } else {
    add_residual<false>(residual + column, steps.residual_coding, count, x);
  }
  bound(steps.total_bounds, x);
  RIDGELINE_EACH(v) x[v] = lifted_quotient(x[v], splat(steps.total_coding.scale));
  store_levels(x, steps.total_coding, codes, count);
}

#undef RIDGELINE_EACH

HWY_FLATTEN void rescale_sums(const int32_t* sums, const Rescale& rescale, RowsOf<std::byte> out,
                              int64_t rows, int64_t columns) {
  constexpr int kParts = HWY_MIN(8, kSumColumns / kLanes);
  const Rescale steps = rescale;  // No store can change a copy.
  for (int64_t row = 0; row < rows; ++row, sums += kSumStride) {
    std::byte* to = out.data + row * out.stride;
    int64_t column = 0;
    for (; column + kParts * kLanes <= columns; column += kParts * kLanes) {
      rescale_part<kParts>(sums, steps, to, row, column, kLanes);
    }
    if (kParts > 4 && column + 4 * kLanes <= columns) {
      rescale_part<4>(sums, steps, to, row, column, kLanes);
      column += 4 * kLanes;
    }
    for (; column + kLanes <= columns; column += kLanes) {
      rescale_part<1>(sums, steps, to, row, column, kLanes);
    }
    if (column < columns) rescale_part<1>(sums, steps, to, row, column, columns - column);
  }
}

HWY_FLATTEN void extend_value_range(RowsOf<const float> values, int64_t rows, int64_t columns,
                                    ValueRange& range) {
  Vec least = zero();
  Vec greatest = zero();
  Mask is_nan = first_lanes(0);
  for (int64_t row = 0; row < rows; ++row) {
    const float* line = values.data + row * values.stride;
    const auto take = [&](Vec a, Vec b) HWY_ATTR {
      least = hn::Min(least, hn::Min(a, b));
      greatest = hn::Max(greatest, hn::Max(a, b));
      is_nan = hn::Or(is_nan, hn::Or(hn::IsNaN(a), hn::IsNaN(b)));
    };
    int64_t i = 0;
    for (; i + 2 * kLanes <= columns; i += 2 * kLanes)
      take(load(line + i), load(line + i + kLanes));
    for (; i < columns; i += kLanes)
      take(load_first(line + i, HWY_MIN(kLanes, columns - i)), zero());
  }
  const float lowest = hn::AllFalse(kF32, is_nan) ? hn::GetLane(hn::MinOfLanes(kF32, least)) : NAN;
  if (lowest < range.least || std::isnan(lowest)) range.least = lowest;
  range.greatest = HWY_MAX(range.greatest, hn::GetLane(hn::MaxOfLanes(kF32, greatest)));
}

void flip_code_signs(uint8_t* codes, int64_t count) {
  for (int64_t i = 0; i < count; i += sizeof(Ints)) {
    hn::StoreU(hn::Xor(hn::LoadU(kU8, codes + i), hn::Set(kU8, 0x80)), kU8, codes + i);
  }
}

uint32_t sum_of_bytes(const uint8_t* from, int64_t count) {
  constexpr int64_t kWidth = sizeof(Ints);
  constexpr hn::ScalableTag<uint64_t> kU64;
  auto sums = hn::Zero(kU64);
  int64_t i = 0;
  for (; i + kWidth <= count; i += kWidth) {
    sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(kU8, from + i)));
  }
  uint64_t sum = hn::GetLane(hn::SumOfLanes(kU64, sums));
  for (; i < count; ++i) sum += from[i];
  return static_cast<uint32_t>(sum);
}

void subtract_outer_product(int32_t* sums, const int32_t* row_terms, const int32_t* column_terms,
                            int64_t rows) {
  for (int64_t row = 0; row < rows; ++row, sums += kSumStride) {
    for (int64_t i = 0; i < kSumColumns; i += kLanes) {
      const Ints term = hn::Mul(hn::Set(kI32, row_terms[row]), hn::LoadU(kI32, column_terms + i));
      hn::StoreU(hn::Sub(hn::LoadU(kI32, sums + i), term), kI32, sums + i);
    }
  }
}

}  // namespace

constinit const QuantizeRoutines QuantizeRoutines::RIDGELINE_ISA{
    find_quantize_loop, rescale_sums, extend_value_range,
    flip_code_signs,    sum_of_bytes, subtract_outer_product};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
