// Chooses kernels and layouts for a graph.
#pragma once

#include <memory>

#include "plan/plan.h"
#include "plan/registry.h"

namespace ridgeline {

struct PlanOptions {
  // If false, every node runs alone on the reference provider, and none becomes strides.
  bool optimize = true;

  // The least that every step must promise.
  Determinism determinism = Determinism::kNone;
};

// Reads no large weight. The registry must outlive the plan. Throws UnsupportedError, naming the
// node, if no kernel can run one under these options.
std::shared_ptr<const Plan> make_plan(Graph graph, const Device& device,
                                      const KernelRegistry& registry,
                                      const PlanOptions& options = {});

}  // namespace ridgeline
