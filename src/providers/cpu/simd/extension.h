// The instructions of the x86 extensions, which Highway lacks, for the files in bf16/ and vnni/.
// They are assembly, so that no compiler flag or attribute can let one leak into other code. The
// tests compile those files once more with an emulation in place of this header.
#pragma once

#include "providers/cpu/simd/vector.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

constexpr int kVectorRegisters = HWY_TARGET == HWY_AVX3 ? 32 : 16;

// Each lane of `a` holds four unsigned bytes, and of `b` four signed ones. Adds their products to
// `sum`, which wraps around and never saturates.
HWY_API void dot_bytes_into(Ints& sum, Ints a, Ints b) {
#if HWY_TARGET == HWY_AVX3
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#endif
}

#if HWY_TARGET == HWY_AVX3

// Each lane of `a` and `b` holds two bf16 numbers. Adds the product of the high halves to `sum`,
// and then that of the low ones, each as an FMA that takes and gives zero for a subnormal.
HWY_API void dot_bf16_into(Vec& sum, Ints a, Ints b) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
}

// The lanes of `first` and then those of `second` as bf16, rounded to nearest even. A subnormal
// becomes zero, and a NaN a quiet one.
HWY_API Ints to_bf16(Vec first, Vec second) {
  Ints both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
  return both;
}

#endif

}  // namespace
}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
