// The route of a matrix product with so few rows that its time goes into reading the weights, as in
// decoding a token.
#pragma once

#include "providers/cpu/product.h"

namespace ridgeline::cpu {

bool streams_weights(const Product& product, const Result& result, const Device& device);

// Like multiply().
void multiply_streamed(const Product& product, const Result& result, const GemmRoutines& gemm,
                       const Device& device, const Call& call,
                       const ScratchPlan::Part& epilogue_scratch);

}  // namespace ridgeline::cpu
