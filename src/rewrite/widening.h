// Moves a graph that computes in fp16 or bf16 onto float32, for a device whose vectors have no
// other arithmetic. Values stay wide from node to node, so they are rounded less often than the
// file says. Inputs, outputs, tables and the weights of products keep their 16 bits.
#pragma once

#include "rewrite/editor.h"

namespace ridgeline::rewriting {

// Constants must have been folded. A graph whose 16-bit work is all elementwise is left alone.
void widen_halves(Editor& editor);

}  // namespace ridgeline::rewriting
