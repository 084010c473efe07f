#include "providers/cpu/conv_windows.h"

#include "base/dtype.h"
#include "providers/cpu/copy.h"

namespace ridgeline::cpu {

ConvWindows::ConvWindows(const Node& conv, const Operands& operands)
    : window_(ops::Window::from(conv.attributes)), groups_(conv.attributes.integer("groups")) {
  const View& input = operands.inputs[0];
  image_ = {input.dtype, nullptr, input.shape, Sizes(input.rank(), 1)};
  int64_t stride = input.shape[1];
  for (int axis = input.rank() - 1; axis >= 2; --axis) {
    image_.shape[axis] += window_.pads_before[axis - 2].evaluate(operands.bindings) +
                          window_.pads_after[axis - 2].evaluate(operands.bindings);
    image_.strides[axis] = stride;
    stride *= image_.shape[axis];
  }
  image_.strides[0] = stride;
  is_padded_ = image_.shape != input.shape;
}

int64_t ConvWindows::padded_bytes() const {
  return is_padded_ ? image_.size() * static_cast<int64_t>(dtype_size(image_.dtype)) : 0;
}

const void* ConvWindows::image(const Call& call, std::byte* room, const void* padding,
                               const Device& device) const {
  if (!is_padded_) return call.inputs[0].data;
  Sizes before = evaluate(window_.pads_before, call.bindings);
  before.insert(before.begin(), {0, 0});
  copy_padded(call.inputs[0], {image_.dtype, room, image_.shape, image_.strides}, before, padding,
              device, call.team);
  return room;
}

LoopNest ConvWindows::origins(const View& out) const {
  Sizes rows{groups_, out.shape[0]};
  Sizes strides{image_.shape[1] / groups_, image_.strides[0]};
  for (int axis = 2; axis < out.rank(); ++axis) {
    rows.push_back(out.shape[axis]);
    strides.push_back(image_.strides[axis] * window_.strides[axis - 2]);
  }
  return LoopNest::merged(rows, {&strides, 1});
}

std::vector<Segment> ConvWindows::segments() const {
  Sizes tap_strides;
  for (size_t i = 0; i < window_.size.size(); ++i) {
    tap_strides.push_back(image_.strides[i + 2] * window_.dilations[i]);
  }
  const LoopNest taps = LoopNest::merged(window_.size, {&tap_strides, 1});
  std::vector<Segment> segments;
  for (int64_t tap = 0, count = element_count(window_.size); tap < count; ++tap) {
    const int64_t offset = taps.offset(0, tap);
    if (segments.empty() || segments.back().offset + segments.back().length != offset) {
      segments.push_back({offset, 0});
    }
    segments.back().length += image_.shape[1] / groups_;
  }
  return segments;
}

}  // namespace ridgeline::cpu
