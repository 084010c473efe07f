// Choosing a token from its logits.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "ridgeline/generate.h"

namespace ridgeline::stateful {

class Sampler {
 public:
  // Throws InputError for a temperature or top_p that is out of range.
  explicit Sampler(const GenerateOptions& options);

  // Of equal logits the first counts as the likelier. Throws ModelError if none can be chosen.
  int64_t choose(std::span<const float> logits);

 private:
  struct Candidate {
    float weight;
    int64_t token;
  };

  // Leaves the fewest of the heaviest candidates that weigh at least `least`, and returns their
  // sum.
  double keep_heaviest(double least, double total);

  double temperature_;
  double top_p_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace ridgeline::stateful
