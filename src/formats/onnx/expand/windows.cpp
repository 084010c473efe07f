// Convolution and pooling.
#include "formats/onnx/expand/windows.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/window.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

// The length of input that `count` windows cover along a spatial axis.
Dim span_of(const Window& window, size_t axis, const Dim& count) {
  return (count - 1) * window.strides[axis] + Dim(window.size[axis] - 1) * window.dilations[axis] +
         1;
}

Window read_window(Expansion& node, const Value* x, Sizes size) {
  const size_t rank = size.size();
  Window window{std::move(size), read_list(node, "strides", rank, 1),
                read_list(node, "dilations", rank, 1)};
  const Sizes pads = read_list(node, "pads", 2 * rank, 0);
  const std::string_view mode =
      node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (size_t axis = 0; axis < rank; ++axis) {
    Dim before = mode == "NOTSET" ? pads[axis] : 0;
    Dim after = mode == "NOTSET" ? pads[rank + axis] : 0;
    if (mode.starts_with("SAME")) {
      const Dim& length = x->shape()[2 + axis];
      const Dim total =
          max(span_of(window, axis, ceil_div(length, window.strides[axis])) - length, 0);
      before = floor_div(total, 2);
      after = total - before;
      if (mode == "SAME_LOWER") std::swap(before, after);
    }
    window.pads_before.push_back(before);
    window.pads_after.push_back(after);
  }
  return window;
}

Window read_pool_window(Expansion& node, const Value* x) {
  expect_rank(x, 3, kMaxRank);
  if (!node.has("kernel_shape")) fail<ModelError>("its attribute 'kernel_shape' is missing");
  Window window = read_window(node, x, read_list(node, "kernel_shape", x->rank() - 2, 1));
  window.ceil_mode = node.flag("ceil_mode");
  return window;
}

Outputs convolution(Expansion& node) {
  return {convolve(node, node.input(0), node.input(1), node.optional_input(2))};
}

Outputs max_pool(Expansion& node) {
  Value* x = node.input(0);
  Attributes attributes = read_pool_window(node, x).to_attributes();
  Value* result = node.builder().add(kMaxPool, {x}, attributes);
  attributes.set("column_major", int64_t{node.flag("storage_order")});
  if (!node.wants_output(1)) return {result};
  return {result, node.builder().add(kMaxPoolIndices, {x}, std::move(attributes))};
}

Value* average(const Expansion& node, Value* x, const Window& window, bool count_padding) {
  Attributes attributes = window.to_attributes();
  attributes.set("count_padding", int64_t{count_padding});
  return node.builder().add(kAveragePool, {x}, std::move(attributes));
}

Outputs average_pool(Expansion& node) {
  Value* x = node.input(0);
  return {average(node, x, read_pool_window(node, x), node.flag("count_include_pad"))};
}

Outputs lp_pool(Expansion& node) {
  const int64_t p = node.integer("p", 2);
  Value* powers = magnitude_power(node, node.widen(node.input(0)), p);
  Window window = read_pool_window(node, powers);
  if (window.ceil_mode) {
    // As padding the overhang counts in the divisor, which is then the same for every window.
    const Shape result = average(node, powers, window, true)->shape();
    for (size_t axis = 0; axis < window.size.size(); ++axis) {
      const Dim covered = span_of(window, axis, result[2 + axis]) - window.pads_before[axis];
      window.pads_after[axis] = max(covered - powers->shape()[2 + axis], 0);
    }
    window.ceil_mode = false;
  }
  const auto count = static_cast<double>(element_count(window.size));
  Value* sum = node.apply(kMul, {average(node, powers, window, true), count});
  return {node.cast(root(node, sum, p), node.input(0)->dtype())};
}

constexpr auto kWindowsTable = std::to_array<Operator>({
    {"AveragePool", 7, average_pool},
    {"Conv", 1, convolution},
    {"LpPool", 2, lp_pool},
    {"MaxPool", 1, max_pool},
});

}  // namespace

std::span<const Operator> window_operators() { return kWindowsTable; }

Sizes read_list(Expansion& node, std::string_view name, size_t count, int64_t least) {
  Sizes values = node.integers(name).value_or(Sizes(count, least));
  const auto valid = [&](int64_t value) { return value >= least && value <= kMaxElements; };
  if (values.size() != count || !std::ranges::all_of(values, valid)) {
    fail<ModelError>("its attribute '{}' is {}, but must hold {} sizes of at least {}", name,
                     format_sizes(values), count, least);
  }
  return values;
}

Sizes read_filter_size(Expansion& node, const Value* x, const Value* weights) {
  expect_rank(x, 3, kMaxRank);
  expect_rank(weights, x->rank(), x->rank());
  Sizes size = fixed_sizes(axes_between(weights, 2, weights->rank()));
  if (node.integers("kernel_shape").value_or(size) != size || element_count(size) == 0) {
    fail<ModelError>("its filters of {} are empty, or not of its kernel_shape", format_sizes(size));
  }
  return size;
}

Attributes read_convolution(Expansion& node, const Value* x, const Value* weights) {
  Attributes attributes = read_window(node, x, read_filter_size(node, x, weights)).to_attributes();
  attributes.set("groups", node.integer("group", 1));
  return attributes;
}

Value* convolve(Expansion& node, Value* x, Value* weights, Value* bias) {
  Value* result = node.builder().add(kConv, {x, weights}, read_convolution(node, x, weights));
  return bias != nullptr ? node.apply(kAdd, {result, per_channel(node, bias, result)}) : result;
}

}  // namespace ridgeline::onnx
