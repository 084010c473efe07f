// What Pad repeats outside its input.
#pragma once

#include <cstdint>

#include "graph/attributes.h"

namespace ridgeline::ops {

// The position on an axis of `size` that is repeated at `position`, which lies outside it.
using PadSource = int64_t (*)(int64_t position, int64_t size);

// For the attributes of a Pad. Null for constant padding.
PadSource pad_source(const Attributes& attributes);

}  // namespace ridgeline::ops
