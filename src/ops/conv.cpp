// Convolution, as the product of the weights with the patches under the window.
#include <algorithm>
#include <cstring>

#include "base/checkpoint.h"
#include "base/dtype.h"
#include "ops/multiply.h"
#include "ops/rules.h"
#include "ops/window_walk.h"

namespace ridgeline::ops {
namespace {

// Elements of patches that are held at once, so that a large image needs little memory.
constexpr int64_t kPatchElements = 1 << 20;

std::vector<Type> infer_conv(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, Domain::kNumbers);
  const Window window = Window::from(node.attributes);
  if (window.ceil_mode) fail<ModelError>("expected no ceil_mode, which is for pools");
  Shape shape = windowed_shape(node, assumptions);
  const Shape& weights = node.inputs[1]->shape();
  if (weights.size() != shape.size()) {
    fail<ModelError>("expected weights of rank {}, but got {}", shape.size(),
                     format_shape(weights));
  }
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    same_size(window.size[axis - 2], weights[axis], "the sizes of the window and the weights",
              assumptions);
  }
  const int64_t groups = node.attributes.integer("groups");
  if (groups < 1 || !assumptions.equal(floor_div(weights[0], groups) * groups, weights[0])) {
    fail<ModelError>("expected groups that divide the {} output channels, but got {}",
                     weights[0].to_string(), groups);
  }
  if (!assumptions.equal(shape[1], weights[1] * groups)) {
    fail<ModelError>("expected {} input channels, but got {}", (weights[1] * groups).to_string(),
                     shape[1].to_string());
  }
  shape[1] = weights[0];
  return {{dtype, shape}};
}

// Fills the first `count` rows of `patches`, [stops, channels, taps], from the walk's next stops.
void gather_patches(const Tensor& x, int64_t image, WindowWalk& walk, const Tensor& patches,
                    int64_t count) {
  if (patches.size() == 0) return;
  const size_t width = dtype_size(x.dtype());
  const int64_t channels = patches.shape()[1];
  const int64_t taps = patches.shape()[2];
  const int64_t area = walk.input_area();
  const auto* from = static_cast<const std::byte*>(x.data()) + image * channels * area * width;
  auto* patch = static_cast<std::byte*>(patches.mutable_data());
  std::memset(patch, 0, count * channels * taps * width);
  for (int64_t stop = 0; stop < count; ++stop, patch += channels * taps * width) {
    walk.advance();
    for (const WindowWalk::Tap& tap : walk.taps()) {
      copy_elements(from + tap.offset * width, area, patch + tap.index * width, taps, channels,
                    width);
    }
  }
}

void evaluate_conv(const Evaluation& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& weights = call.inputs[1];
  const Tensor& out = call.outputs[0];
  const int64_t groups = call.attributes.integer("groups");
  const int64_t filters = weights.shape()[0] / groups;
  const int64_t taps = count_between(weights.shape(), 2, weights.shape().size());
  const int64_t depth = weights.shape()[1] * taps;
  WindowWalk walk(call);
  const int64_t area = walk.output_area();
  const int64_t block = std::min(area, kPatchElements / (groups * depth + 1) + 1);
  const Tensor patches = Tensor::empty(x.dtype(), {block, x.shape()[1], taps});
  Pace pace;
  for (int64_t image = 0; image < x.shape()[0]; ++image) {
    for (int64_t start = 0; start < area; start += block) {
      const int64_t count = std::min(block, area - start);
      gather_patches(x, image, walk, patches, count);
      for (int64_t group = 0; group < groups; ++group) {
        pace.add((filters + count) * depth);
        const int64_t channel = (image * groups + group) * filters;
        multiply(matrix_at(weights, group * filters * depth, filters, depth),
                 matrix_at(patches, group * depth, depth, count, {1, groups * depth}),
                 matrix_at(out, channel * area + start, filters, count, {area, 1}));
      }
    }
  }
}

double conv_flops(const ConcreteShapes& shapes) {
  const Sizes& weights = shapes.inputs[1];
  return 2 * output_count(shapes) * static_cast<double>(count_between(weights, 1, weights.size()));
}

}  // namespace

constinit const Op kConv{
    .name = "Conv",
    .min_inputs = 2,
    .max_inputs = 2,
    .infer = infer_conv,
    .evaluate = evaluate_conv,
    .flops = conv_flops,
};

}  // namespace ridgeline::ops
