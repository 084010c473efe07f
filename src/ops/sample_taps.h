// Which pixels the operators of sample.h read, and with what weights. A tap's position counts the
// image's pixels in row-major order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/resample.h"

namespace ridgeline::ops {

using Taps = std::vector<ResampleTaps::Tap>;

// The taps over several axes, from those over the outer ones and those along the next.
void combine_taps(const Taps& outer, const Taps& inner, int64_t size, Taps& result);

class Sampler {
 public:
  explicit Sampler(const Attributes& attributes);  // Those of Sample.

  // For a point with a coordinate for each of `sizes`. Valid until the next call.
  const Taps& taps_at(const double* point, std::span<const int64_t> sizes);

 private:
  void find_taps(double x, int64_t size, Taps& taps) const;
  double padded(double position, double last) const;

  bool nearest_;
  bool cubic_;
  bool zeros_;
  bool reflects_;
  double margin_;
  Taps taps_;
  Taps outer_;
  Taps along_;
};

// One bin of a box, along one axis.
struct Bin {
  Taps taps;
  double samples = 0;
  bool leaves_image = false;
};

// The bins of RegionPool along spatial axis 0 or 1, for a box from `start` to `end`.
std::vector<Bin> bins_of(const Attributes& attributes, int axis, double start, double end,
                         int64_t size);

}  // namespace ridgeline::ops
