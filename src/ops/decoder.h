// The composite operators of a language model's decoder. Floats only.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// Turns pairs of elements of the last axis by an angle each.
//
// Inputs: x [..., depth], and the angles' cosines and sines, which broadcast to [..., pairs].
// Elements from 2 · pairs on pass unchanged.
//
// Integer "interleaved": if 1, pair i is elements 2i and 2i + 1; if 0, i and i + pairs.
extern const Op kRotaryEmbedding;

// Puts the keys or values of new tokens into a cache.
//
// Inputs: the cache [batch, heads, slots, depth]; the new rows [batch, heads, tokens, depth]; and
// the slot of each sample's first, int64 [batch] or [1]. The result is the whole cache, which a
// plan updates in place where it is state.
extern const Op kCacheWrite;

// Causal attention of new tokens to themselves and to those in a cache, which it brings up to date.
//
// Inputs: Q [batch, tokens, heads, depth]; the new K and V [batch, tokens, key heads, depth]; their
// caches [batch, key heads, slots, depth]. V's depth may differ. Outputs: the result [batch,
// tokens, heads, V's depth], and both caches, which a plan updates in place where they are state.
//
// A cache is a ring: position p lies in slot p mod slots. It needs a slot for every position, or
// for those of one window. A slot that holds no position in sight is never read.
//
// Dims "past": one size, the number of earlier positions. Real "scale". Integer "window": a query
// sees this many positions, its own included; 0 for all. Real "softcap": if not 0, a scaled score s
// becomes softcap · tanh(s / softcap).
extern const Op kCachedAttention;

// Sends each row to the experts that its router favours, and sums their results by its weights.
// Expert e computes (activation(x · gate[e]) ⊙ x · up[e]) · down[e].
//
// Inputs: x [..., width]; the router's logits [..., experts]; gate and up [experts, width, inner];
// down [experts, inner, width].
//
// Integer "chosen": the experts for each row; a tie goes to the first. The weights are the softmax
// of all logits or, if integer "normalize" is 1, of the chosen ones. Text "activation": the name of
// an elementwise operator, such as "Silu".
extern const Op kMixtureOfExperts;

}  // namespace ridgeline::ops
