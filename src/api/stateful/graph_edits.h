// Turns a decoder's graph, as imported, into the one that runs with a State.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace ridgeline::stateful {

inline constexpr std::string_view kSlotsSymbol = "#capacity";
inline constexpr std::string_view kKeptSymbol = "#logits";  // The last tokens that get logits.

// If the output `present` is the input `past` with `tokens` more positions, makes it the start of a
// cache that is written in place. That is a new input of the same name, marked as state.
void grow_in_place(Graph& graph, const std::string& past, const std::string& present,
                   const Dim& tokens);

// Narrows the output to its last kKeptSymbol tokens, if that spares the product which makes it.
void narrow_to_last_tokens(Graph& graph, const std::string& output, const Dim& tokens);

// The rows of the shortest table that is looked up by position. `lengths` names the inputs that
// positions can follow from.
std::optional<int64_t> position_limit(const Graph& graph, const std::vector<std::string>& lengths);

}  // namespace ridgeline::stateful
