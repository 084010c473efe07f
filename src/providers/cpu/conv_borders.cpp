#include "providers/cpu/conv_borders.h"

#include <algorithm>

#include "ops/window.h"
#include "providers/cpu/copy.h"

namespace ridgeline::cpu {
namespace {

// A smaller input is copied within L2, in about the time that the strips' many copies take to
// start.
constexpr int64_t kLeastBorderedElements = int64_t{1} << 16;

// Along each axis, the strips may take one part in so many.
constexpr int64_t kBorderShare = 4;

}  // namespace

std::optional<ConvBorders> ConvBorders::of(const Node& conv, const Operands& operands) {
  const View& input = operands.inputs[0];
  if (input.rank() > 4 || input.size() < kLeastBorderedElements) return std::nullopt;
  const ops::Window window = ops::Window::from(conv.attributes);
  ConvBorders borders;
  auto& [down, across] = borders.axes_;
  for (int i = 0; i + 2 < input.rank(); ++i) {
    Axis& axis = i + 3 == input.rank() ? across : down;
    axis = {operands.outputs[0].shape[i + 2], window.strides[i],
            (window.size[i] - 1) * window.dilations[i] + 1,
            window.pads_before[i].evaluate(operands.bindings)};
    const int64_t size = input.shape[i + 2];
    if (size < axis.extent) return std::nullopt;
    axis.inside = {ceil_div(axis.before, axis.stride),
                   std::min((size + axis.before - axis.extent) / axis.stride + 1, axis.outputs)};
    if (axis.inside.begin >= axis.inside.end || axis.border_inputs() > size / kBorderShare) {
      return std::nullopt;
    }
  }
  if (down.border_inputs() + across.border_inputs() == 0) return std::nullopt;

  const int64_t channels = input.shape[1];
  const int64_t height = input.rank() == 4 ? input.shape[2] : 1;
  const int64_t line = input.shape.back() * channels;
  borders.image_ = {input.dtype,
                    nullptr,
                    {input.shape[0], channels, height, input.shape.back()},
                    {height * line, 1, line, channels}};
  borders.groups_ = conv.attributes.integer("groups");
  // The left and right strips share their lines. Those of the top and the bottom follow.
  const int64_t lines = down.input_count({0, down.outputs}) + down.border_inputs();
  borders.line_stride_ = input.rank() == 4 ? line : across.border_inputs() * channels;
  borders.room_stride_ = lines * borders.line_stride_;
  return borders;
}

void ConvBorders::fill(const Call& call, float* room, const Device& device) {
  const auto& [down, across] = axes_;
  const int64_t channels = image_.shape[1];
  const Span all{0, down.outputs};
  image_.data = call.inputs[0].data;
  float* top = room + down.input_count(all) * line_stride_;
  zones_[kLeft] = {{all, across.low()}, room, room_stride_};
  zones_[kRight] = {
      {all, across.high()}, room + across.input_count(across.low()) * channels, room_stride_};
  zones_[kTop] = {{down.low(), across.inside}, top, room_stride_};
  zones_[kBottom] = {{down.high(), across.inside},
                     top + down.input_count(down.low()) * line_stride_,
                     room_stride_};
  zones_[kInside] = {{down.inside, across.inside},
                     image_.as<float>() + down.first_input(down.inside) * line_stride_ +
                         across.first_input(across.inside) * channels,
                     image_.strides[0]};
  for (const Zone& zone : std::span(zones_).first(kInside)) copy_strip(zone, device, call.team);
}

void ConvBorders::copy_strip(const Zone& zone, const Device& device, Team& team) const {
  View from = image_;
  View to{from.dtype, zone.first, from.shape, {room_stride_, 1, line_stride_, from.shape[1]}};
  Sizes before(4);
  for (int axis = 2; axis < 4; ++axis) {
    const int64_t first = axes_[axis - 2].first_input(zone.spans[axis - 2]);
    const int64_t count = axes_[axis - 2].input_count(zone.spans[axis - 2]);
    if (count == 0) return;
    const int64_t begin = std::clamp<int64_t>(first, 0, from.shape[axis]);
    const int64_t end = std::clamp(first + count, begin, from.shape[axis]);
    from = narrowed(std::move(from), axis, begin, end - begin);
    to.shape[axis] = count;
    before[axis] = std::clamp<int64_t>(begin - first, 0, count);
  }
  const float zero = 0;
  copy_padded(from, to, before, &zero, device, team);
}

void ConvBorders::find_windows(int64_t first, std::span<const float*> windows) const {
  const auto& [down, across] = axes_;
  const int64_t channels = image_.shape[1];
  for (auto next = windows.begin(); next != windows.end();) {
    const int64_t row = first + (next - windows.begin());
    const int64_t x = row % across.outputs;
    const int64_t y = row / across.outputs % down.outputs;
    const int64_t image = row / across.outputs / down.outputs;
    const Zone& zone = zones_[x < across.inside.begin  ? kLeft
                              : x >= across.inside.end ? kRight
                              : y < down.inside.begin  ? kTop
                              : y >= down.inside.end   ? kBottom
                                                       : kInside];
    const float* line = zone.first + image % image_.shape[0] * zone.image_stride +
                        image / image_.shape[0] * (channels / groups_) +
                        (y - zone.spans[0].begin) * down.stride * line_stride_;
    for (int64_t i = x; i < zone.spans[1].end && next != windows.end(); ++i) {
      *next++ = line + (i - zone.spans[1].begin) * across.stride * channels;
    }
  }
}

}  // namespace ridgeline::cpu
