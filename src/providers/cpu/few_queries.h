// Attention's route for a few queries, as in decoding a token. Its time goes into reading the keys
// and values, so it reads them once for all the query heads that share them, and packs nothing.
#pragma once

#include <cstddef>

#include "providers/cpu/attention_rows.h"

namespace ridgeline::cpu {

// The operands are those of an Attention node.
bool has_few_queries(const Operands& operands, const Device& device);

size_t few_query_scratch_bytes(const Operands& operands, int threads);

void attend_few_queries(const Call& call, const AttentionRows& rows, const Device& device);

}  // namespace ridgeline::cpu
