// The rewrites of 8-bit models. A QDQ model spells each quantised operator as a float one between
// Dequantize and Quantize; these bring it back onto the codes.
#pragma once

#include <span>

#include "rewrite/editor.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {

// Moves codes instead of floats, and multiplies codes where both operands are dequantised. It comes
// before folding, which would turn a small weight into floats.
void raise_quantized(Editor& editor);

// Turns what is left of Dequantize on 8-bit codes into the elementwise operator.
std::span<const Rule> byte_rules();

// Quantises each value once, and turns the integer projections of one input into one product.
void merge_integer_matmuls(Editor& editor);

}  // namespace ridgeline::rewriting
