// The synthetic networks that calibration times. They are a few layers each, so that a step finds
// the caches as it would in a model. Their sizes are spread evenly over wide ranges by a fixed
// sequence, and are taken from no real model.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

struct Probe {
  Graph graph;
  std::vector<Tensor> inputs;
  bool optimize = true;  // If false, it is there to time the reference provider.
};

std::vector<Probe> make_probes();

}  // namespace ridgeline
