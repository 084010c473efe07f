#include "ops/sample.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/elements.h"
#include "ops/indexing.h"
#include "ops/resample.h"
#include "ops/rules.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

using Tap = ResampleTaps::Tap;
using Taps = std::vector<Tap>;

// Coordinates are held to this, so that they convert to integers.
constexpr double kFar = 0x1p50;

constexpr int64_t kMaxBinSamples = 1024;

double bounded(double x) { return std::isnan(x) ? -kFar : std::clamp(x, -kFar, kFar); }

// The taps over several axes, from those over the outer ones and those along the next.
void combine(const Taps& outer, const Taps& inner, int64_t size, Taps& result) {
  result.clear();
  for (const Tap& a : outer) {
    for (const Tap& b : inner)
      result.push_back({a.position * size + b.position, a.weight * b.weight});
  }
}

class Sampler {
 public:
  explicit Sampler(const Attributes& attributes)
      : nearest_(attributes.text("mode") == "nearest"),
        cubic_(attributes.text("mode") == "cubic"),
        zeros_(attributes.text("padding") == "zeros"),
        reflects_(attributes.text("padding") == "reflection"),
        margin_(attributes.integer("align_corners") != 0 ? 0 : 0.5) {}

  void find_taps(double x, int64_t size, Taps& taps) const {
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

 private:
  // Negative if the padding stands there.
  double padded(double position, double last) const {
    if (position >= 0 && position <= last) return position;
    if (zeros_ || last < 0) return -1;
    const double extent = last + 2 * margin_;
    if (!reflects_ || extent == 0) return std::clamp(position, 0.0, last);
    const double phase = std::fmod(std::fabs(position + margin_), 2 * extent);
    return std::min(phase, 2 * extent - phase) - margin_;
  }

  bool nearest_;
  bool cubic_;
  bool zeros_;
  bool reflects_;
  double margin_;
};

std::vector<Type> infer_sample(const Node& node, Assumptions& assumptions) {
  constexpr int kMaxAxes = 8;  // The taps of a point double or quadruple with each.
  const Value& image = *node.inputs[0];
  const Value& points = *node.inputs[1];
  if (!is_float(image.dtype()) || !is_float(points.dtype()) || image.rank() < 3 ||
      image.rank() > 2 + kMaxAxes || points.rank() != 3) {
    fail<ModelError>("expected floats: an image of 1 to {} spatial axes, and a list of points",
                     kMaxAxes);
  }
  same_size(points.shape()[2], image.rank() - 2, "the counts of coordinates and axes", assumptions);
  const Dim batch = same_size(image.shape()[0], points.shape()[0], "the batch sizes", assumptions);
  return {{image.dtype(), {batch, image.shape()[1], points.shape()[1]}}};
}

void evaluate_sample(const Evaluation& call) {
  const Sizes& shape = call.inputs[0].shape();
  const std::vector<double> image = to_doubles(call.inputs[0]);
  const std::vector<double> points = to_doubles(call.inputs[1]);
  const int64_t area = count_between(shape, 2, shape.size());
  const int64_t count = call.outputs[0].shape()[2];
  const Sampler sampler(call.attributes);
  const Tensor result = Tensor::empty(DType::kFloat64, call.outputs[0].shape());
  const std::span<double> out = result.mutable_values<double>();
  Taps taps;
  Taps outer;
  Taps along;
  auto coordinate = points.begin();
  for (int64_t point = 0; point < shape[0] * count; ++point) {
    taps = {{0, 1}};
    for (size_t axis = 2; axis < shape.size(); ++axis) {
      sampler.find_taps(*coordinate++, shape[axis], along);
      outer.swap(taps);
      combine(outer, along, shape[axis], taps);
    }
    for (int64_t c = point / count * shape[1], end = c + shape[1]; c < end; ++c) {
      double sum = 0;
      for (const Tap& tap : taps) sum += tap.weight * image[c * area + tap.position];
      out[c * count + point % count] = sum;
    }
  }
  convert(result, call.outputs[0]);
}

// One bin of a box, along one axis.
struct Bin {
  Taps taps;
  double samples = 0;
  bool leaves_image = false;
};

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

std::vector<Bin> bins_of(const Attributes& attributes, int axis, double start, double end,
                         int64_t size) {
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

double pool_bin(const Taps& taps, const double* channel, const Bin& row, const Bin& column,
                bool averages) {
  const bool from_zero = averages || taps.empty() || row.leaves_image || column.leaves_image;
  double result = from_zero ? 0 : -std::numeric_limits<double>::infinity();
  for (const Tap& tap : taps) {
    const double term = tap.weight * channel[tap.position];
    result = averages ? result + term : std::max(result, term);
  }
  return averages ? result / std::max(row.samples * column.samples, 1.0) : result;
}

std::vector<Type> infer_region_pool(const Node& node, Assumptions& assumptions) {
  const Value& image = *node.inputs[0];
  const Value& boxes = *node.inputs[1];
  const Value& images = *node.inputs[2];
  if (!is_float(image.dtype()) || image.rank() != 4 || boxes.rank() != 2 || images.rank() != 1 ||
      !is_integer(images.dtype()) || !assumptions.equal(boxes.shape()[1], 4)) {
    fail<ModelError>(
        "expected a float image of rank 4, boxes of [count, 4] and integers of [count]");
  }
  const Sizes& size = node.attributes.integers("size");
  expect_entries("size", size.size(), 2);
  if (const int64_t samples = node.attributes.integer("samples");
      samples < 0 || samples > kMaxBinSamples) {
    fail<ModelError>("expected 0 to {} samples for a bin, but got {}", kMaxBinSamples, samples);
  }
  const Dim count = same_size(boxes.shape()[0], images.shape()[0], "the box counts", assumptions);
  return {{image.dtype(), {count, image.shape()[1], size[0], size[1]}}};
}

void evaluate_region_pool(const Evaluation& call) {
  const Sizes& shape = call.inputs[0].shape();
  const std::vector<double> image = to_doubles(call.inputs[0]);
  std::vector<double> boxes = to_doubles(call.inputs[1]);
  std::ranges::transform(boxes, boxes.begin(), bounded);
  const bool averages = call.attributes.text("mode") == "avg";
  const int64_t bins = element_count(call.attributes.integers("size"));
  const int64_t area = shape[2] * shape[3];
  const Tensor result = Tensor::empty(DType::kFloat64, call.outputs[0].shape());
  double* out = result.mutable_values<double>().data();
  const double* box = boxes.data();
  Taps taps;
  for (const int64_t index : to_integers(call.inputs[2])) {
    const double* first = image.data() + checked_index(index, shape[0]) * shape[1] * area;
    const std::vector<Bin> columns = bins_of(call.attributes, 1, box[0], box[2], shape[3]);
    for (const Bin& row : bins_of(call.attributes, 0, box[1], box[3], shape[2])) {
      for (const Bin& column : columns) {
        combine(row.taps, column.taps, shape[3], taps);
        for (int64_t c = 0; c < shape[1]; ++c) {
          out[c * bins] = pool_bin(taps, first + c * area, row, column, averages);
        }
        ++out;
      }
    }
    out += (shape[1] - 1) * bins;
    box += 4;
  }
  convert(result, call.outputs[0]);
}

// Four taps for each result, as in one bilinear sample.
double sample_flops(const ConcreteShapes& shapes) { return 8 * output_count(shapes); }

}  // namespace

constinit const Op kSample{
    .name = "Sample",
    .min_inputs = 2,
    .max_inputs = 2,
    .infer = infer_sample,
    .evaluate = evaluate_sample,
    .flops = sample_flops,
};

constinit const Op kRegionPool{
    .name = "RegionPool",
    .min_inputs = 3,
    .max_inputs = 3,
    .infer = infer_region_pool,
    .evaluate = evaluate_region_pool,
    .flops = sample_flops,
};

}  // namespace ridgeline::ops
