#include "providers/cpu/simd/vnni/coded_bytes.h"

#include "providers/cpu/simd/coded_tiles.h"
#include "providers/cpu/simd/extension.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

struct VnniDot {
  static constexpr bool kTakesBytes = true;

  static HWY_INLINE void add(Ints& partial, Ints codes, Ints bytes) {
    dot_bytes_into(partial, codes, bytes);
  }
  static HWY_INLINE Ints first(Ints codes, Ints bytes) {
    Ints partial = hn::Zero(kI32);
    add(partial, codes, bytes);
    return partial;
  }
  static HWY_INLINE Ints total(Ints partial) { return partial; }
};

}  // namespace

constinit const CodedByteRoutines CodedByteRoutines::RIDGELINE_ISA{round_row_to_bytes,
                                                                   multiply_bytes_with<VnniDot>};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
