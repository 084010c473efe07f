#include "providers/cpu/conv_windows.h"

#include <algorithm>

#include "base/dtype.h"
#include "providers/cpu/arithmetic.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

ConvWindows::ConvWindows(const Node& conv, const Operands& operands)
    : window_(ops::Window::from(conv.attributes)), groups_(conv.attributes.integer("groups")) {
  lay_out(operands, operands.inputs[0].shape[1]);
  is_padded_ = image_.shape != operands.inputs[0].shape;
}

ConvWindows::ConvWindows(const Node& conv, const Operands& operands, int64_t words)
    : window_(ops::Window::from(conv.attributes)), groups_(conv.attributes.integer("groups")) {
  lay_out(operands, groups_ * words);
}

void ConvWindows::lay_out(const Operands& operands, int64_t pixel) {
  const View& input = operands.inputs[0];
  image_ = {input.dtype, nullptr, input.shape, Sizes(input.rank(), 1)};
  int64_t stride = image_.shape[1] = pixel;
  for (int axis = input.rank() - 1; axis >= 2; --axis) {
    image_.shape[axis] += window_.pads_before[axis - 2].evaluate(operands.bindings) +
                          window_.pads_after[axis - 2].evaluate(operands.bindings);
    image_.strides[axis] = stride;
    stride *= image_.shape[axis];
  }
  image_.strides[0] = stride;
}

void ConvWindows::ignore_padding(const Operands& operands) {
  window_.pads_before = window_.pads_after = Shape(window_.size.size(), 0);
  lay_out(operands, operands.inputs[0].shape[1]);
  is_padded_ = false;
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

void ConvWindows::round_into(const Call& call, const Arithmetic& arithmetic, float* room) const {
  if (image_.size() == 0) return;
  const View& input = call.inputs[0];
  const Sizes before = evaluate(window_.pads_before, call.bindings);
  const int64_t channels = input.shape[1] / groups_;
  const int64_t words = image_.shape[1] / groups_;
  const int64_t width = input.shape.back();
  const int64_t length = image_.shape.back() * image_.shape[1];

  // A line runs along the last axis. Returns which of the input's it is, or -1 for padding.
  const auto source_of = [&](int64_t line) -> int64_t {
    int64_t source = 0;
    int64_t lines = 1;
    for (int axis = input.rank() - 2; axis >= 2; --axis) {
      const int64_t index = line % image_.shape[axis] - before[axis - 2];
      if (index < 0 || index >= input.shape[axis]) return -1;
      source += index * lines;
      lines *= input.shape[axis];
      line /= image_.shape[axis];
    }
    return source + line * lines;
  };
  for_ranges(call.team, image_.size() / length, length, [&](int64_t begin, int64_t end, int) {
    for (int64_t line = begin; line < end; ++line) {
      float* first = room + line * length;
      float* inside = first;
      if (const int64_t source = source_of(line); source >= 0) {
        inside = std::fill_n(first, before.back() * image_.shape[1], 0.0F);
        const float* from = input.as<float>() + source * width * input.shape[1];
        const int64_t runs = width * groups_;
        // Channels that fill their words need no gaps, so the line is one run.
        if (arithmetic.words(2 * channels) == 2 * words) {
          arithmetic.round_rows(from, 0, inside, 0, 1, runs * channels);
        } else {
          arithmetic.round_rows(from, channels, inside, words, runs, channels);
        }
        inside += runs * words;
      }
      std::fill(inside, first + length, 0.0F);
    }
  });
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
