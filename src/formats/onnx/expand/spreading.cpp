// Windows that write where a convolution or pool would read, or that read at shifted places.
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/windows.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/sample.h"
#include "ops/scatter.h"
#include "ops/sources.h"
#include "ops/window.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

// A window with the pads that the node lists.
Window read_listed_window(Expansion& node, Sizes size) {
  const size_t rank = size.size();
  const Shape pads = to_shape(read_list(node, "pads", 2 * rank, 0));
  const auto middle = pads.begin() + static_cast<ptrdiff_t>(rank);
  return {std::move(size),
          read_list(node, "strides", rank, 1),
          read_list(node, "dilations", rank, 1),
          {pads.begin(), middle},
          {middle, pads.end()}};
}

Dim extent_of(const Window& window, int axis) {
  return Dim(window.size[axis] - 1) * window.dilations[axis] + 1;
}

// The size of input on which a window has this many stops, with nothing left over.
Dim spread_size(const Window& window, int axis, const Dim& stops) {
  return (stops - 1) * window.strides[axis] + extent_of(window, axis) - window.pads_before[axis] -
         window.pads_after[axis];
}

Shape stops_on(const Window& window, const Shape& image) {
  Shape stops;
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    stops.push_back(floor_div(image[axis] - spread_size(window, axis, 1), window.strides[axis]) +
                    1);
  }
  return stops;
}

// Where on an axis of the padded image each tap lies at each stop. Broadcasts to [taps...,
// stops...].
Value* tap_positions(const Expansion& node, const Window& window, const Shape& stops, int axis) {
  const auto rank = static_cast<int>(stops.size());
  Value* taps = iota(node.builder(), 0, window.dilations[axis], window.size[axis]);
  Value* starts = iota(node.builder(), 0, window.strides[axis], stops[axis]);
  return node.apply(kAdd, {along(node, taps, window.size[axis], axis, 2 * rank),
                           along(node, starts, stops[axis], axis, rank)});
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The size of a transposed convolution's result. Sets the window's leading pads to match.
Shape read_transposed_sizes(Expansion& node, const Value* x, Window& window) {
  const int rank = x->rank() - 2;
  const Sizes extra = read_list(node, "output_padding", rank, 0);
  const std::string_view mode =
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const std::optional<Sizes> given = node.integers("output_shape");
  if (given && std::ssize(*given) != rank && std::ssize(*given) != x->rank()) {
    fail<ModelError>("its output_shape {} must have {} sizes", format_sizes(*given), rank);
  }
  Shape sizes;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim& size = x->shape()[2 + axis];
    if (given || mode != "NOTSET") window.pads_before[axis] = window.pads_after[axis] = 0;
    const Dim full = spread_size(window, axis, size) + extra[axis];
    if (!given && !mode.starts_with("SAME")) {
      sizes.push_back(full);
      continue;
    }
    sizes.push_back(given ? Dim(given->end()[axis - rank]) : size * window.strides[axis]);
    const Dim total = max(full - sizes.back(), 0);
    window.pads_before[axis] = floor_div(mode == "SAME_UPPER" ? total : total + 1, 2);
  }
  return sizes;
}

// From [inputs, outputs of a group, size...] to the filters of an ordinary convolution, whose
// channels are [groups, phases..., outputs of a group].
Value* phase_filters(const Expansion& node, Value* weights, const Window& window, int64_t groups) {
  const int rank = weights->rank() - 2;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int at = 2 + axis;
    const Dim taps = ceil_div(extent_of(window, axis), Dim(window.strides[axis]));
    weights =
        pad_axis(node, insert_axis(node, weights, at + 1), at + 1, 0, window.dilations[axis] - 1);
    weights = fit_axis(node, join_axes(node, weights, at), at, taps * window.strides[axis]);
    weights = reversed(node, split_axis(node, weights, at, taps), at);
  }
  Sizes perm{0};
  for (int axis = 0; axis < rank; ++axis) perm.push_back(4 + 2 * axis);
  perm.insert(perm.end(), {2, 1});
  for (int axis = 0; axis < rank; ++axis) perm.push_back(3 + 2 * axis);
  weights = permute(node, split_axis(node, weights, 0, groups), std::move(perm));
  return replace_axes(node, weights, 0, rank + 2, {product(axes_between(weights, 0, rank + 2))});
}

// Moves the phases from the channels to their axes. It goes through channels-last order, in which
// the convolution writes and the next one reads.
Value* interleave_phases(const Expansion& node, Value* x, const Shape& channels) {
  const int rank = x->rank() - 2;
  Sizes perm{0};
  Shape merged{x->shape()[0]};
  for (int axis = 0; axis < rank; ++axis) {
    perm.insert(perm.end(), {rank + 3 + axis, 2 + axis});
    merged.push_back(x->shape()[2 + axis] * channels[1 + axis]);
  }
  perm.insert(perm.end(), {1, rank + 2});
  merged.push_back(channels.front() * channels.back());
  x = permute(node, replace_axes(node, x, 1, 2, channels), std::move(perm));
  return move_axis(node, node.reshape(x, std::move(merged)), rank + 1, 1);
}

// Results whose positions agree modulo the strides, a phase, see the same taps. So each phase is an
// ordinary convolution of stride 1, and no zeros are put between the input's elements.
Outputs conv_transpose(Expansion& node) {
  Value* x = node.input(0);
  Value* weights = node.input(1);
  Window window = read_listed_window(node, read_filter_size(node, x, weights));
  const Shape sizes = read_transposed_sizes(node, x, window);
  const int64_t groups = node.positive("group", 1);
  const int rank = x->rank() - 2;
  const Shape channels = joined(joined({groups}, to_shape(window.strides)), {weights->shape()[1]});
  weights = phase_filters(node, weights, window, groups);

  Window phases{fixed_sizes(axes_between(weights, 2, rank + 2)), Sizes(rank, 1), Sizes(rank, 1)};
  Shape crops;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim stride = window.strides[axis];
    const Dim& start = window.pads_before[axis];
    const Dim skipped = min(floor_div(start, stride), phases.size[axis] - 1);
    phases.pads_before.push_back(phases.size[axis] - 1 - skipped);
    phases.pads_after.push_back(
        max(ceil_div(start + sizes[axis], stride) - x->shape()[2 + axis], 0));
    crops.push_back(start - skipped * stride);
  }
  Attributes attributes = phases.to_attributes();
  attributes.set("groups", groups);
  Value* result = node.builder().add(kConv, {x, weights}, std::move(attributes));
  if (Value* bias = node.optional_input(2)) {
    node.expect_shape(bias, {channels.front() * channels.back()});
    bias = repeat_each(node, split_axis(node, bias, 0, groups), 0, element_count(window.strides));
    result = node.apply(kAdd, {result, per_channel(node, join_axes(node, bias, 0), result)});
  }
  result = interleave_phases(node, result, channels);
  for (int axis = 0; axis < rank; ++axis) {
    result = part_of(node, result, 2 + axis, crops[axis], sizes[axis]);
  }
  return {result};
}

// Zeros of this shape, with the updates written along the last axis.
Value* scatter_into(const Expansion& node, Shape shape, Value* indices, Value* updates,
                    std::string reduction) {
  Value* zeros = node.fill(node.scalar(updates->dtype(), 0), std::move(shape));
  return node.builder().add(
      kScatterElements, {zeros, node.fill(indices, updates->shape()), updates},
      {{"axis", int64_t{zeros->rank() - 1}}, {"reduction", std::move(reduction)}});
}

Outputs columns_to_image(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 3, 3);
  const Shape image = node.dims_of(node.input(1));
  const Window window = read_listed_window(node, node.integers_of(node.input(2)));
  if (image.empty() || image.size() != window.size.size() || 2 * std::ssize(image) > kMaxRank) {
    fail<ModelError>("its image_shape and block_shape must have one size for each spatial axis");
  }
  const Shape stops = stops_on(window, image);
  x = split_axis(node, x, 1,
                 floor_div(x->shape()[1], std::max<int64_t>(element_count(window.size), 1)));
  node.expect_shape(x, joined(axes_between(x, 0, 2), {element_count(window.size), product(stops)}));
  Shape padded;
  Value* places = size_value(node, 0);
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    padded.push_back(image[axis] + window.pads_before[axis] + window.pads_after[axis]);
    places = node.apply(kAdd, {node.apply(kMul, {places, size_value(node, padded.back())}),
                               tap_positions(node, window, stops, axis)});
  }
  Value* result = scatter_into(node, joined(axes_between(x, 0, 2), {product(padded)}),
                               merge_from(node, places, 0), join_axes(node, x, 2), "add");
  result = replace_axes(node, result, 2, 3, padded);
  for (int axis = 0; axis < std::ssize(image); ++axis) {
    result = part_of(node, result, 2 + axis, window.pads_before[axis], image[axis]);
  }
  return {result};
}

Outputs max_unpool(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 3, kMaxRank);
  node.expect_shape(node.input(1), x->shape());
  if (!node.has("kernel_shape")) fail<ModelError>("its attribute 'kernel_shape' is missing");
  const Window window = read_listed_window(node, read_list(node, "kernel_shape", x->rank() - 2, 1));
  Shape shape = x->shape();
  for (int axis = 2; axis < x->rank(); ++axis)
    shape[axis] = spread_size(window, axis - 2, shape[axis]);
  if (const Value* given = node.optional_input(2)) shape = node.dims_of(given);
  return {node.reshape(scatter_into(node, {product(shape)}, merge_from(node, node.input(1), 0),
                                    merge_from(node, x, 0), "none"),
                       shape)};
}

// Samples each tap at its shifted place, and multiplies the filters with the patches.
Outputs deformable_convolution(Expansion& node) {
  Value* x = node.widen(node.input(0));
  Value* weights = node.widen(node.input(1));
  const Window window = read_listed_window(node, read_filter_size(node, x, weights));
  const int rank = x->rank() - 2;
  const Shape stops = stops_on(window, axes_between(x, 2, x->rank()));
  const Dim batch = x->shape()[0];
  const Dim sets = node.positive("offset_group", 1);
  const Dim taps = element_count(window.size);
  const Dim area = product(stops);

  std::vector<Value*> places(rank);
  for (int axis = 0; axis < rank; ++axis) {
    places[axis] = node.apply(kSub, {tap_positions(node, window, stops, axis),
                                     size_value(node, window.pads_before[axis])});
  }
  Value* grid = stack(node, places, joined(to_shape(window.size), stops));
  grid = node.cast(node.reshape(grid, {taps, area, rank}), x->dtype());
  Value* offsets = node.widen(node.input(2));
  node.expect_shape(offsets, joined({batch, sets * taps * rank}, stops));
  offsets = move_axis(node, node.reshape(offsets, {batch * sets, taps, rank, area}), 2, 3);
  Value* patches = node.builder().add(kSample,
                                      {join_axes(node, split_axis(node, x, 1, sets), 0),
                                       join_axes(node, node.apply(kAdd, {offsets, grid}), 1)},
                                      {{"mode", std::string("linear")},
                                       {"padding", std::string("zeros")},
                                       {"align_corners", int64_t{1}}});
  if (Value* mask = node.optional_input(4)) {
    node.expect_shape(mask, joined({batch, sets * taps}, stops));
    patches =
        node.apply(kMul, {patches, node.reshape(node.widen(mask), {batch * sets, 1, taps * area})});
  }

  const Dim groups = node.positive("group", 1);
  weights = merge_from(node, split_axis(node, weights, 0, groups), 2);
  patches = node.reshape(patches, {batch, groups, weights->shape()[2], area});
  Value* result = join_axes(node, node.builder().add(kMatMul, {weights, patches}), 1);
  if (Value* bias = node.optional_input(3)) {
    result = node.apply(kAdd, {result, per_channel(node, node.widen(bias), result)});
  }
  return {node.cast(replace_axes(node, result, 2, 3, stops), node.input(0)->dtype())};
}

constexpr auto kSpreadingTable = std::to_array<Operator>({
    {"Col2Im", 18, columns_to_image},
    {"ConvTranspose", 1, conv_transpose},
    {"DeformConv", 19, deformable_convolution},
    {"MaxUnpool", 9, max_unpool},
});

}  // namespace

std::span<const Operator> spreading_operators() { return kSpreadingTable; }

}  // namespace ridgeline::onnx
