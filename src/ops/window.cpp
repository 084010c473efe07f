#include "ops/window.h"

#include <algorithm>

#include "base/fail.h"
#include "base/limits.h"
#include "ops/rules.h"
#include "ops/window_walk.h"

namespace ridgeline::ops {
namespace {

void check_window(const Window& window, size_t axes, Assumptions& assumptions) {
  const auto check = [&](std::string_view name, const Shape& values, int64_t least) {
    expect_entries(name, values.size(), axes);
    for (const Dim& value : values) {
      if (!assumptions.at_most(least, value) || value.range().low > kMaxElements) {
        fail<ModelError>("expected '{}' from {} to 2^48, but got {}", name, least,
                         format_shape(values));
      }
    }
  };
  check("size", to_shape(window.size), 1);
  check("strides", to_shape(window.strides), 1);
  check("dilations", to_shape(window.dilations), 1);
  check("pads_before", window.pads_before, 0);
  check("pads_after", window.pads_after, 0);
  element_count(window.size);
}

Dim count_stops(const Window& window, size_t axis, const Dim& size, Assumptions& assumptions) {
  const Dim stride = window.strides[axis];
  const Dim extent = Dim(window.size[axis] - 1) * window.dilations[axis] + 1;
  const Dim padded = window.pads_before[axis] + size + window.pads_after[axis];
  Dim stops = floor_div(padded - extent + (window.ceil_mode ? stride - 1 : 0), stride) + 1;
  if (window.ceil_mode && !always_at_most(window.pads_after[axis] + stride, extent)) {
    // The last window is dropped if it would start beyond the input.
    stops = max(stops - 1, min(stops, ceil_div(window.pads_before[axis] + size, stride)));
  }
  if (!assumptions.at_most(1, stops)) {
    fail<ModelError>("expected axis {} to hold a window of {}, but with its padding it has size {}",
                     axis + 2, extent.to_string(), padded.to_string());
  }
  return stops;
}

Sizes spatial_sizes(const Tensor& tensor) {
  return {tensor.shape().begin() + 2, tensor.shape().end()};
}

}  // namespace

Window Window::from(const Attributes& attributes) {
  return {.size = attributes.integers("size"),
          .strides = attributes.integers("strides"),
          .dilations = attributes.integers("dilations"),
          .pads_before = attributes.dims("pads_before"),
          .pads_after = attributes.dims("pads_after"),
          .ceil_mode = attributes.integer("ceil_mode") != 0};
}

Attributes Window::to_attributes() const {
  return {{"size", size},
          {"strides", strides},
          {"dilations", dilations},
          {"pads_before", pads_before},
          {"pads_after", pads_after},
          {"ceil_mode", int64_t{ceil_mode ? 1 : 0}}};
}

Shape windowed_shape(const Node& node, Assumptions& assumptions) {
  expect_min_rank(*node.inputs[0], 3, "an input");
  Shape shape = node.inputs[0]->shape();
  const Window window = Window::from(node.attributes);
  check_window(window, shape.size() - 2, assumptions);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    shape[axis] = count_stops(window, axis - 2, shape[axis], assumptions);
  }
  return shape;
}

WindowWalk::WindowWalk(const Evaluation& evaluation)
    : window_(Window::from(evaluation.attributes)),
      input_(spatial_sizes(evaluation.inputs[0])),
      output_(spatial_sizes(evaluation.outputs[0])),
      stop_(output_.size()) {
  stop_.back() = -1;
}

void WindowWalk::advance() {
  for (size_t axis = stop_.size(); axis-- > 0 && ++stop_[axis] == output_[axis];) stop_[axis] = 0;
  taps_ = {{0, 0}};
  padded_taps_ = 1;
  for (size_t axis = 0; axis < stop_.size(); ++axis) {
    const int64_t size = window_.size[axis];
    const int64_t dilation = window_.dilations[axis];
    const int64_t start =
        stop_[axis] * window_.strides[axis] - window_.pads_before[axis].constant();
    const auto taps_before = [&](int64_t position) {
      return std::min(size, ceil_div(std::max<int64_t>(position - start, 0), dilation));
    };
    padded_taps_ *=
        static_cast<double>(taps_before(input_[axis] + window_.pads_after[axis].constant()));
    const int64_t first = taps_before(0);
    const int64_t end = taps_before(input_[axis]);
    outer_taps_.swap(taps_);
    taps_.clear();
    for (const Tap& outer : outer_taps_) {
      for (int64_t i = first; i < end; ++i) {
        taps_.push_back(
            {outer.index * size + i, outer.offset * input_[axis] + start + i * dilation});
      }
    }
  }
}

}  // namespace ridgeline::ops
