// Pools: each channel's window is reduced to one element.
#include "base/checkpoint.h"
#include "ops/rules.h"
#include "ops/wide.h"
#include "ops/window_walk.h"

namespace ridgeline::ops {
namespace {

// Writes `pick(walk, channel, first)` at each stop of each channel, with `channel` pointing at
// element `first` of the input, widened to T.
template <class T, class Pick>
void pool(const Evaluation& call, const Pick& pick) {
  const Tensor wide = converted(call.inputs[0], kDTypeOf<T>);
  const T* x = wide.values<T>().data();
  const Tensor& out = call.outputs[0];
  WindowWalk walk(call);
  const int64_t channels = wide.shape()[1];
  const int64_t input_area = walk.input_area();
  const int64_t output_area = walk.output_area();
  using Result = decltype(pick(walk, x, 0));
  const Tensor results = Tensor::empty(kDTypeOf<Result>, out.shape());
  const std::span<Result> to = results.mutable_values<Result>();
  Pace pace;
  for (int64_t image = 0; image < wide.shape()[0]; ++image) {
    for (int64_t stop = 0; stop < output_area; ++stop) {
      walk.advance();
      for (int64_t c = image * channels; c < (image + 1) * channels; ++c) {
        pace.add(std::ssize(walk.taps()) + 1);
        to[c * output_area + stop] = pick(walk, x + c * input_area, c * input_area);
      }
    }
  }
  convert(results, out);
}

// The offset of the first greatest element under the window, or -1 if it covers none.
template <class T>
int64_t find_greatest(const WindowWalk& walk, const T* channel) {
  int64_t best = -1;
  for (const WindowWalk::Tap& tap : walk.taps()) {
    if (best < 0 || beats(channel[tap.offset], channel[best], true)) best = tap.offset;
  }
  return best;
}

void evaluate_max_pool(const Evaluation& call) {
  const DType dtype = call.inputs[0].dtype();
  visit_wide(dtype, [&]<class T>(std::type_identity<T>) {
    const Tensor least = converted(extreme_value(dtype, false), kDTypeOf<T>);
    pool<T>(call, [&](const WindowWalk& walk, const T* channel, int64_t /*first*/) {
      const int64_t best = find_greatest(walk, channel);
      return best < 0 ? least.values<T>()[0] : channel[best];
    });
  });
}

int64_t column_major_offset(int64_t offset, const Sizes& shape) {
  int64_t result = 0;
  for (size_t axis = shape.size() - 1; axis >= 2; --axis) {
    result = result * shape[axis] + offset % shape[axis];
    offset /= shape[axis];
  }
  return result;
}

void evaluate_max_pool_indices(const Evaluation& call) {
  const bool column_major = call.attributes.integer("column_major") != 0;
  visit_wide(call.inputs[0].dtype(), [&]<class T>(std::type_identity<T>) {
    pool<T>(call, [&](const WindowWalk& walk, const T* channel, int64_t first) {
      const int64_t best = find_greatest(walk, channel);
      if (best < 0) return best;
      return first + (column_major ? column_major_offset(best, call.inputs[0].shape()) : best);
    });
  });
}

void evaluate_average_pool(const Evaluation& call) {
  const bool count_padding = call.attributes.integer("count_padding") != 0;
  pool<double>(call, [&](const WindowWalk& walk, const double* channel, int64_t /*first*/) {
    double sum = 0;
    for (const WindowWalk::Tap& tap : walk.taps()) sum += channel[tap.offset];
    return sum / (count_padding ? walk.padded_taps() : static_cast<double>(walk.taps().size()));
  });
}

template <Domain kDomain>
std::vector<Type> infer_pool(const Node& node, Assumptions& assumptions) {
  const DType dtype = common_dtype(node, kDomain);
  return {{node.is(kMaxPoolIndices) ? DType::kInt64 : dtype, windowed_shape(node, assumptions)}};
}

double pool_flops(const ConcreteShapes& shapes) {
  const int64_t taps = element_count(shapes.attributes.integers("size"));
  return output_count(shapes) * static_cast<double>(taps);
}

}  // namespace

constinit const Op kMaxPool{
    .name = "MaxPool",
    .infer = infer_pool<Domain::kNumbers>,
    .evaluate = evaluate_max_pool,
    .flops = pool_flops,
};

constinit const Op kMaxPoolIndices{
    .name = "MaxPoolIndices",
    .infer = infer_pool<Domain::kNumbers>,
    .evaluate = evaluate_max_pool_indices,
    .flops = pool_flops,
};

constinit const Op kAveragePool{
    .name = "AveragePool",
    .infer = infer_pool<Domain::kFloats>,
    .evaluate = evaluate_average_pool,
    .flops = pool_flops,
};

}  // namespace ridgeline::ops
