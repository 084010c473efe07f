#include "ops/entropy.h"

#include <random>
#include <utility>

#include "base/hash.h"

namespace ridgeline::ops {
namespace {

thread_local RepeatedEntropy* repeated_entropy = nullptr;

// From the system each time: a generator's state would be the same in every child of a fork.
uint64_t fresh_entropy() {
  thread_local std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

void evaluate_entropy(const Evaluation& call) {
  call.outputs[0].mutable_values<uint64_t>()[0] =
      repeated_entropy != nullptr ? repeated_entropy->next(call.attributes.text("node"))
                                  : fresh_entropy();
}

}  // namespace

constinit const Op kEntropy{
    .name = "Entropy",
    .min_inputs = 0,
    .max_inputs = 0,
    .infer = [](const Node&, Assumptions&) { return std::vector<Type>{{DType::kUint64}}; },
    .evaluate = evaluate_entropy,
    .is_random = true,
};

RepeatedEntropy::RepeatedEntropy() : outer_(std::exchange(repeated_entropy, this)) {}
RepeatedEntropy::~RepeatedEntropy() { repeated_entropy = outer_; }

uint64_t RepeatedEntropy::next(const std::string& node) {
  return Hasher().add(node).add(counts_[node]++).value();
}

}  // namespace ridgeline::ops
