// The plan of a model's runs with a State, and how a call finds its sizes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "api/engine.h"
#include "api/stateful/feed.h"

namespace ridgeline::stateful {

struct StatefulPlan {
  // Where an input of the graph comes from.
  struct Source {
    enum class Kind : uint8_t {
      kFeed,
      kTensor,  // A pair's contents.
      kCache,
      kUnused,  // A past whose place a cache has taken.
    };

    Kind kind;
    size_t index;  // Of the model's input, or of the pair.
  };

  std::shared_ptr<const Variant> variant;
  std::vector<Source> sources;
  std::optional<int64_t> position_limit;
  bool in_place = false;  // Whether every pair that grows has a cache.

  // Nothing if the plan cannot serve this call.
  std::optional<BoundCall> bind(const Feed& feed, Store& store, bool last_token_only) const;
};

// Null if nothing grows, or if the model has no one plan for every length. `has_past` is for
// Ports::has_past.
std::shared_ptr<const StatefulPlan> plan_with_state(const Engine& engine, const Ports& ports,
                                                    bool has_past);

}  // namespace ridgeline::stateful
