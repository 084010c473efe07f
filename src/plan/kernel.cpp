#include "plan/kernel.h"

#include <array>

namespace ridgeline {

std::string_view to_string(Determinism determinism) {
  constexpr std::array kNames{"none", "repeatable", "invariant"};
  return kNames[static_cast<size_t>(determinism)];
}

std::string_view to_string(Layout layout) {
  constexpr std::array kNames{"row_major", "channels_last", "rows", "strided", "packed"};
  return kNames[static_cast<size_t>(layout)];
}

Chain Chain::of(std::vector<const Node*> nodes) {
  Chain chain{.nodes = std::move(nodes)};
  const Value* handed = nullptr;
  for (const Node* node : chain.nodes) {
    for (const Value* input : node->inputs) {
      if (input != handed) chain.inputs.push_back(input);
    }
    handed = node == chain.nodes.back() ? nullptr : node->output();
    for (const Value* output : node->outputs) {
      if (output != handed) chain.outputs.push_back(output);
    }
  }
  return chain;
}

}  // namespace ridgeline
