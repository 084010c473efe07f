#include "ops/sample_taps.h"

#include <algorithm>
#include <cmath>

namespace ridgeline::ops {
namespace {

// Coordinates are held to this, so that they convert to integers.
constexpr double kFar = 0x1p50;

double bounded(double x) { return std::isnan(x) ? -kFar : std::clamp(x, -kFar, kFar); }

Bin sampled_bin(double start, double length, int64_t samples, int64_t size) {
  Bin bin{.samples = samples > 0 ? static_cast<double>(samples) : std::ceil(length)};
  const double spacing = length / bin.samples;
  const auto last = static_cast<double>(size - 1);
  double first = 0;
  double end = bin.samples;
  if (samples == 0 && spacing > 0) {  // Only samples on the image count, however large the box.
    first = std::clamp(std::floor((-1 - start) / spacing) - 1, 0.0, std::max(end, 0.0));
    end = std::min(end, std::ceil((last + 1 - start) / spacing) + 1);
  }
  for (auto i = static_cast<int64_t>(first); static_cast<double>(i) < end && size > 0; ++i) {
    const double x = start + (static_cast<double>(i) + 0.5) * spacing;
    if (x < -1 || x > last + 1) continue;
    const double inside = std::clamp(x, 0.0, last);
    const auto low = static_cast<int64_t>(inside);
    const double fraction = inside - std::floor(inside);
    bin.taps.push_back({low, 1 - fraction});
    bin.taps.push_back({std::min(low + 1, size - 1), fraction});
  }
  bin.leaves_image = static_cast<double>(bin.taps.size()) < 2 * bin.samples;
  return bin;
}

Bin whole_bin(double start, double end, int64_t size) {
  Bin bin;
  const int64_t stop = std::min(static_cast<int64_t>(std::ceil(end)), size);
  for (auto i = static_cast<int64_t>(std::max(start, 0.0)); i < stop; ++i)
    bin.taps.push_back({i, 1});
  return bin;
}

}  // namespace

void combine_taps(const Taps& outer, const Taps& inner, int64_t size, Taps& result) {
  result.clear();
  for (const auto& a : outer) {
    for (const auto& b : inner)
      result.push_back({a.position * size + b.position, a.weight * b.weight});
  }
}

Sampler::Sampler(const Attributes& attributes)
    : nearest_(attributes.text("mode") == "nearest"),
      cubic_(attributes.text("mode") == "cubic"),
      zeros_(attributes.text("padding") == "zeros"),
      reflects_(attributes.text("padding") == "reflection"),
      margin_(attributes.integer("align_corners") != 0 ? 0 : 0.5) {}

const Taps& Sampler::taps_at(const double* point, std::span<const int64_t> sizes) {
  find_taps(point[0], sizes[0], taps_);
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    find_taps(point[axis], sizes[axis], along_);
    outer_.swap(taps_);
    combine_taps(outer_, along_, sizes[axis], taps_);
  }
  return taps_;
}

void Sampler::find_taps(double x, int64_t size, Taps& taps) const {
  constexpr double kCubicA = -0.75;
  taps.clear();
  x = bounded(nearest_ ? std::nearbyint(x) : x);
  const double base = std::floor(x);
  for (int i = cubic_ ? -1 : 0; i <= (nearest_ ? 0 : cubic_ ? 2 : 1); ++i) {
    const double distance = base + i - x;
    const double weight = cubic_ ? cubic_weight(distance, kCubicA) : 1 - std::fabs(distance);
    const double position = padded(base + i, static_cast<double>(size - 1));
    if (position >= 0) taps.push_back({static_cast<int64_t>(position), weight});
  }
}

// Negative if the padding stands there.
double Sampler::padded(double position, double last) const {
  if (position >= 0 && position <= last) return position;
  if (zeros_ || last < 0) return -1;
  const double extent = last + 2 * margin_;
  if (!reflects_ || extent == 0) return std::clamp(position, 0.0, last);
  const double phase = std::fmod(std::fabs(position + margin_), 2 * extent);
  return std::min(phase, 2 * extent - phase) - margin_;
}

std::vector<Bin> bins_of(const Attributes& attributes, int axis, double start, double end,
                         int64_t size) {
  start = bounded(start);
  end = bounded(end);
  const int64_t count = attributes.integers("size")[axis];
  const bool whole = attributes.text("mode") == "whole";
  const auto edge = [&](int64_t i) {
    return start + static_cast<double>(i) * (end - start) / static_cast<double>(count);
  };
  std::vector<Bin> bins;
  bins.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    bins.push_back(whole ? whole_bin(edge(i), edge(i + 1), size)
                         : sampled_bin(edge(i), (end - start) / static_cast<double>(count),
                                       attributes.integer("samples"), size));
  }
  return bins;
}

}  // namespace ridgeline::ops
