// Conversions that no elementwise program holds: those of the narrow types, and of bits alone.
#pragma once

#include "base/narrow.h"
#include "graph/builder.h"

namespace ridgeline::ops {

// A cast from or to a narrow type. Attribute "to", and NarrowRounding as the integers "saturate"
// and "direction".
extern const Op kNarrowCast;

// The same bits as the type "to", which is as wide.
extern const Op kBitCast;

Value* narrow_cast(Builder& builder, Value* x, DType to, NarrowRounding rounding = {});

}  // namespace ridgeline::ops
