#include "api/stateful/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/fail.h"

namespace ridgeline::stateful {
namespace {

// NaN if any is. Separate lanes let the compiler use vectors, and a vocabulary is long.
float largest_of(std::span<const float> logits) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> peaks;
  std::array<int32_t, kLanes> unordered{};
  peaks.fill(-std::numeric_limits<float>::infinity());
  const auto take = [&](size_t lane, float logit) {
    peaks[lane] = logit > peaks[lane] ? logit : peaks[lane];
    unordered[lane] |= static_cast<int32_t>(std::isnan(logit));
  };
  size_t i = 0;
  for (; i + kLanes <= logits.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) take(lane, logits[i + lane]);
  }
  for (; i < logits.size(); ++i) take(0, logits[i]);
  return std::ranges::max(unordered) != 0 ? std::numeric_limits<float>::quiet_NaN()
                                          : std::ranges::max(peaks);
}

}  // namespace

Sampler::Sampler(const GenerateOptions& options)
    : temperature_(options.temperature),
      top_p_(options.top_p),
      random_(options.seed ? *options.seed : std::random_device()()) {
  if (!(temperature_ >= 0 && std::isfinite(temperature_))) {
    fail<InputError>("temperature cannot be {}; give a number from 0, which is greedy",
                     temperature_);
  }
  if (!(top_p_ > 0 && top_p_ <= 1)) {
    fail<InputError>("top_p cannot be {}; give a number above 0 and up to 1", top_p_);
  }
}

double Sampler::keep_heaviest(double least, double total) {
  // Lighter ones could not all together make up what is to be left out, so they need no sorting.
  const double floor = (total - least) / static_cast<double>(candidates_.size());
  std::erase_if(candidates_, [&](const Candidate& c) { return c.weight < std::min(floor, 1.0); });
  std::ranges::stable_sort(candidates_, std::greater(), &Candidate::weight);
  double sum = 0;
  size_t kept = 0;
  do {
    sum += candidates_[kept++].weight;
  } while (sum < least && kept < candidates_.size());
  candidates_.resize(kept);
  return sum;
}

int64_t Sampler::choose(std::span<const float> logits) {
  const float peak = largest_of(logits);
  if (!std::isfinite(peak)) {
    fail<ModelError>("the largest logit is {}; `ridgeline check` names the step that causes it",
                     peak);
  }
  if (temperature_ == 0) return std::ranges::find(logits, peak) - logits.begin();

  candidates_.clear();
  double total = 0;
  for (int64_t token = 0; token < std::ssize(logits); ++token) {
    const float weight = std::exp(static_cast<float>((logits[token] - peak) / temperature_));
    if (weight > 0) candidates_.push_back({weight, token});
    total += weight;
  }
  if (top_p_ < 1) total = keep_heaviest(top_p_ * total, total);

  // The standard fixes this engine's output, but not that of its distributions.
  double rest = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const Candidate& candidate : candidates_) {
    rest -= candidate.weight;
    if (rest < 0) return candidate.token;
  }
  return candidates_.back().token;
}

}  // namespace ridgeline::stateful
