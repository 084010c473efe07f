// The inputs that follow from a state and a call's tokens: the mask, the positions and the lengths.
#pragma once

#include <cstdint>
#include <vector>

#include "api/input_table.h"
#include "api/stateful/store.h"

namespace ridgeline::stateful {

struct Feed {
  int64_t tokens = 1;
  Shown shown;                 // Of the new tokens; empty if no pair grows.
  std::vector<Tensor> inputs;  // The model's; none for the pairs, and for others that are left out.
};

// Checks the call against the store, and gets that ready. Throws InputError or ResourceError.
Feed complete_feed(const InputTable& table, const TensorMap& given, Store& store);

}  // namespace ridgeline::stateful
