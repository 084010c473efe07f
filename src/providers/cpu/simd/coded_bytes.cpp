#include "providers/cpu/simd/coded_bytes.h"

#include "providers/cpu/simd/coded_tiles.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// Sums in two halves of 16 bits. A group's 16 products of 15 by 127 in each cannot overflow them.
struct NibbleDot {
  static constexpr bool kTakesBytes = false;

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // As assembly, or GCC reorders the additions and runs out of registers.
  static HWY_INLINE Ints first(Ints codes, Ints bytes) {
    Ints pairs;
    asm("vpmaddubsw %2, %1, %0" : "=v"(pairs.raw) : "v"(codes.raw), "v"(bytes.raw));
    return pairs;
  }
  static HWY_INLINE void add(Ints& partial, Ints codes, Ints bytes) {
    Ints pairs;
    asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
        : "+v"(partial.raw), "=&v"(pairs.raw)
        : "v"(codes.raw), "v"(bytes.raw));
  }
  static HWY_INLINE Ints total(Ints partial) {
    asm("vpmaddwd %1, %0, %0" : "+v"(partial.raw) : "vm"(hn::Set(kI32, 0x0001'0001).raw));
    return partial;
  }
#else
  static constexpr hn::ScalableTag<int16_t> kShorts{};

  static HWY_INLINE Ints first(Ints codes, Ints bytes) {
    const auto a = hn::BitCast(kShorts, codes);
    const auto b = hn::BitCast(kShorts, bytes);
    const auto even =
        hn::Mul(hn::And(a, hn::Set(kShorts, 0xff)), hn::ShiftRight<8>(hn::ShiftLeft<8>(b)));
    return hn::BitCast(kI32, hn::Add(even, hn::Mul(hn::ShiftRight<8>(a), hn::ShiftRight<8>(b))));
  }
  static HWY_INLINE void add(Ints& partial, Ints codes, Ints bytes) {
    partial = hn::BitCast(
        kI32, hn::Add(hn::BitCast(kShorts, partial), hn::BitCast(kShorts, first(codes, bytes))));
  }
  static HWY_INLINE Ints total(Ints partial) {
    return hn::Add(hn::ShiftRight<16>(hn::ShiftLeft<16>(partial)), hn::ShiftRight<16>(partial));
  }
#endif
};

}  // namespace

constinit const CodedByteRoutines CodedByteRoutines::RIDGELINE_ISA{round_row_to_bytes,
                                                                   multiply_bytes_with<NibbleDot>};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
