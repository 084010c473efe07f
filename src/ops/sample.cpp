#include "ops/sample.h"

#include <algorithm>
#include <limits>

#include "base/checkpoint.h"
#include "base/elements.h"
#include "ops/indexing.h"
#include "ops/rules.h"
#include "ops/sample_taps.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

constexpr int64_t kMaxBinSamples = 1024;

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
  const auto sizes = std::span(shape).subspan(2);
  const int64_t area = element_count(sizes);
  const int64_t count = call.outputs[0].shape()[2];
  Sampler sampler(call.attributes);
  const Tensor result = Tensor::empty(DType::kFloat64, call.outputs[0].shape());
  const std::span<double> out = result.mutable_values<double>();
  Pace pace;
  for (int64_t point = 0; point < shape[0] * count; ++point) {
    const Taps& taps = sampler.taps_at(&points[point * sizes.size()], sizes);
    for (int64_t c = point / count * shape[1], end = c + shape[1]; c < end; ++c) {
      double sum = 0;
      for (const auto& tap : taps) sum += tap.weight * image[c * area + tap.position];
      out[c * count + point % count] = sum;
      pace.add(std::ssize(taps) + 1);
    }
  }
  convert(result, call.outputs[0]);
}

double pool_bin(const Taps& taps, const double* channel, const Bin& row, const Bin& column,
                bool averages) {
  const bool from_zero = averages || taps.empty() || row.leaves_image || column.leaves_image;
  double result = from_zero ? 0 : -std::numeric_limits<double>::infinity();
  for (const auto& tap : taps) {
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
  const std::vector<double> boxes = to_doubles(call.inputs[1]);
  const bool averages = call.attributes.text("mode") == "avg";
  const int64_t bins = element_count(call.attributes.integers("size"));
  const int64_t area = shape[2] * shape[3];
  const Tensor result = Tensor::empty(DType::kFloat64, call.outputs[0].shape());
  double* out = result.mutable_values<double>().data();
  const double* box = boxes.data();
  Taps taps;
  Pace pace;
  for (const int64_t index : to_integers(call.inputs[2])) {
    const double* first = image.data() + checked_index(index, shape[0]) * shape[1] * area;
    const std::vector<Bin> columns = bins_of(call.attributes, 1, box[0], box[2], shape[3]);
    for (const Bin& row : bins_of(call.attributes, 0, box[1], box[3], shape[2])) {
      for (const Bin& column : columns) {
        combine_taps(row.taps, column.taps, shape[3], taps);
        for (int64_t c = 0; c < shape[1]; ++c) {
          out[c * bins] = pool_bin(taps, first + c * area, row, column, averages);
          pace.add(std::ssize(taps) + 1);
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
