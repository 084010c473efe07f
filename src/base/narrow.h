// The element types of 8 bits and fewer that are stored and converted, but not computed with. In
// memory each element has a byte of its own and fills its low bits, as in ml_dtypes.
#pragma once

#include <cstdint>

#include "ridgeline/dtype.h"

namespace ridgeline {

struct NarrowRounding {
  enum class Direction : uint8_t { kUp, kDown, kNearest };

  // Whether a number past the range of an 8-bit float becomes its greatest, and not infinite or
  // NaN. Narrower floats have neither, and always saturate.
  bool saturate = true;

  // For float8_e8m0fnu. The other floats round to the nearest, with ties to even.
  Direction direction = Direction::kUp;
};

double decode_narrow(DType dtype, uint8_t code);

// An integer type truncates. Out of its range, which ONNX leaves open, it gives 0 as ml_dtypes
// does.
uint8_t encode_narrow(DType dtype, double value, NarrowRounding rounding = {});

// Spreads `count` elements of `bits` each, packed from the lowest bit up, over a byte each.
void unpack_bits(const uint8_t* packed, int bits, int64_t count, uint8_t* bytes);

// The reverse, for 2 or 4 bits and a count that fills whole bytes.
void pack_bits(const uint8_t* bytes, int bits, int64_t count, uint8_t* packed);

}  // namespace ridgeline
