#include "providers/cpu/simd/coded.h"

#include "providers/cpu/simd/code_words.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kCodedVectors = kCodedPanel / kLanes;

// Calls `take(k, v, value)` for vector v of each row k of the strip, each vector's rows in order.
template <class Decoder, class Take>
HWY_API void for_each_weight(const CodedStrip& strip, const Decoder& decoder, const Take& take) {
  // Two vectors take turns, so that neither waits for its last FMA.
  constexpr int kTogether = 2;
  constexpr int64_t kRowBytes = kCodedPanel * Decoder::kBytes;
  const std::byte* codes = strip.codes;
  const float* scales = strip.scales;
  const float* zero_points = strip.zero_points;
  for (int64_t k = 0, end = strip.block - strip.skipped; k < strip.depth;
       end += strip.block, scales += kCodedPanel, zero_points += strip.zero_step) {
    prefetch_stream(scales, kCodedPanel * sizeof(float), 256);
    Vec offsets[kCodedVectors];
    RIDGELINE_UNROLL
    for (int v = 0; v < kCodedVectors; ++v) {
      offsets[v] = decoder.offset(load(zero_points + v * kLanes), load(scales + v * kLanes));
    }
    for (const int64_t last = HWY_MIN(end, strip.depth); k < last;
         k += Decoder::kCodes, codes += kRowBytes) {
      prefetch_stream(codes, kRowBytes);
      RIDGELINE_UNROLL
      for (int first = 0; first < kCodedVectors; first += kTogether) {
        const typename Decoder::Split words[kTogether] = {
            decoder.split(codes + first * kLanes * Decoder::kBytes),
            decoder.split(codes + (first + 1) * kLanes * Decoder::kBytes)};
        RIDGELINE_UNROLL
        for (int i = 0; i < Decoder::kCodes * kTogether; ++i) {
          const int v = first + i % kTogether;
          const int code = i / kTogether;
          take(k + code, v,
               decoder.value(words[i % kTogether], code, load(scales + v * kLanes), offsets[v]));
        }
      }
    }
  }
}

template <class Work>
HWY_API void with_decoder(const CodedStrip& strip, const Work& work) {
  const auto fp8 = [&]() -> Fp8Words {
    if (strip.dtype == DType::kFloat8E4M3FN) return {3, 7, 0x7f, 0x7f, 0x7f80'0000};
    if (strip.dtype == DType::kFloat8E5M2) return {2, 15, 0x7c, 0x7c, 0x7f80'0000};
    if (strip.dtype == DType::kFloat8E4M3FNUZ) return {3, 8, 0xff, 0x80, 0x7fc0'0000};
    return {2, 16, 0xff, 0x80, 0x7fc0'0000};
  };
  const bool fused = HWY_NATIVE_FMA != 0 && strip.has_exact_offsets;
  switch (strip.dtype) {
    case DType::kUint2:
      return work(IntegerWords<2, false, false>());
    case DType::kInt2:
      return work(IntegerWords<2, true, false>());
    case DType::kUint4:
      return fused ? work(IntegerWords<4, false, true>()) : work(IntegerWords<4, false, false>());
    case DType::kInt4:
      return work(IntegerWords<4, true, false>());
    case DType::kUint8:
      return work(IntegerWords<8, false, false>());
    case DType::kInt8:
      return work(IntegerWords<8, true, false>());
    case DType::kFloat4E2M1:
      return work(Fp4Words());
    case DType::kFloat16:
      return work(HalfWords<false>());
    case DType::kBFloat16:
      return work(HalfWords<true>());
    default:
      return work(fp8());
  }
}

void decode_strip(const CodedStrip& given, float* panels, int64_t width, int64_t stride) {
  const CodedStrip strip = given;  // A copy, which no store can change.
  float* columns[kCodedVectors];
  for (int v = 0; v < kCodedVectors; ++v) {
    columns[v] = panels + v * kLanes / width * stride + v * kLanes % width;
  }
  with_decoder(strip, [&](const auto& decoder) HWY_ATTR {
    for_each_weight(strip, decoder, [&](int64_t k, int v, Vec weight) HWY_ATTR {
      store(weight, columns[v] + k * width);
    });
  });
}

template <class Decoder>
HWY_NOINLINE void multiply_row_by(const CodedStrip& strip, const Decoder& decoder, const float* row,
                                  float* out) {
  Vec sums[kCodedVectors];
  RIDGELINE_UNROLL
  for (Vec& sum : sums) sum = zero();
  for_each_weight(strip, decoder, [&](int64_t k, int v, Vec weight) HWY_ATTR {
    multiply_into(sums[v], splat(row[k]), weight);
  });
  RIDGELINE_UNROLL
  for (int v = 0; v < kCodedVectors; ++v) store(sums[v], out + v * kLanes);
}

void multiply_coded_row(const CodedStrip& strip, const float* row, float* sums) {
  with_decoder(strip,
               [&](const auto& decoder) HWY_ATTR { multiply_row_by(strip, decoder, row, sums); });
}

void widen_parameters(DType dtype, const void* from, int64_t count, float* to) {
  const auto* bytes = static_cast<const std::byte*>(from);
  for (int64_t i = 0; i < count; i += kLanes) {
    if (dtype == DType::kUint8) {
      const auto codes = hn::LoadU(kBytes, static_cast<const uint8_t*>(from) + i);
      store(hn::ConvertTo(kF32, hn::PromoteTo(kI32, codes)), to + i);
    } else {
      store(dtype == DType::kFloat16 ? widen_float16(bytes + 2 * i) : widen_bfloat16(bytes + 2 * i),
            to + i);
    }
  }
}

}  // namespace

constinit const CodedRoutines CodedRoutines::RIDGELINE_ISA{decode_strip, multiply_coded_row,
                                                           widen_parameters};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
