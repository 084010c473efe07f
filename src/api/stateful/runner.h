// Runs a model with a State. It has a plan of its own, made when the first state is, in which the
// past is a size that may be 0. So one plan serves a prompt, its chunks and each token, and gives
// them the same bits. The weights are those of the session's other plans.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/engine.h"
#include "api/stateful/feed.h"

namespace ridgeline::stateful {

struct StatefulPlan;

// Any number of threads may use one at once. The engine must outlive it.
class Runner {
 public:
  explicit Runner(const Engine& engine) : engine_(engine) {}

  const Ledger& ledger() const { return *ledger_; }

  std::shared_ptr<Store> new_store(const StateOptions& options);

  TensorMap run(const TensorMap& inputs, const RunOptions& options, Interrupt& interrupt);

  // The call that run() would make. It has a variant, unless the model is planned in segments.
  BoundCall bind(const Feed& feed, Store& store, bool last_token_only);

 private:
  struct Prepared {
    std::shared_ptr<const Ports> ports;

    // Without and with a past; the same unless the model has a graph for each. Null where the
    // model has no plan for every length, and its own plans are used instead.
    std::array<std::shared_ptr<const StatefulPlan>, 2> plans;
  };

  Prepared prepare(const std::map<std::string, std::string>& pairs);
  std::shared_ptr<const StatefulPlan> plan_for(const Store& store);
  BoundCall bind_without_cache(const Feed& feed, const Store& store) const;

  const Engine& engine_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  std::mutex mutex_;
  std::map<std::map<std::string, std::string>, Prepared> prepared_;  // By StateOptions::pairs.
};

}  // namespace ridgeline::stateful
