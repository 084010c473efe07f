// Builds the graph that a config describes, with the operators that an ONNX file would give and
// the names that `transformers` uses. It takes `tokens` new tokens for each of `batch` sequences,
// which then hold `context`, and gives the logits of the last.
#pragma once

#include <vector>

#include "formats/hf/weights.h"

namespace ridgeline::hf {

struct Decoder {
  Graph graph;
  Inventory inventory;
};

// The numbers of devices among which the heads can be divided, ascending from 1.
std::vector<int> possible_splits(const Config& config);

// The part that one of `devices` holds: its share of the heads, of each feed-forward block and of
// the vocabulary. Key heads repeat where they are fewer than the devices. No node stands for the
// sums across devices. Throws InputError if the model cannot be split so.
Decoder build_decoder(const Config& config, int devices);

}  // namespace ridgeline::hf
