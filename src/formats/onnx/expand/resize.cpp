// Operators that resize an image, or read it at given places.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/dtype.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/expand/windows.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/resample.h"
#include "ops/sample.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

// What becomes of one axis: its size, and its scale as a fraction.
struct Target {
  Dim size;
  Dim up;
  Dim down;
  double crop_start = 0;
  double crop_end = 1;
};

// A scale stands for the simplest fraction that rounds to the same float. So 0.7 of 10 is 7, as it
// was in the framework, and a symbolic size stays an exact expression.
Target scaled(const Dim& size, double scale) {
  constexpr double kMaxScale = 0x1p24;
  if (!(scale >= 1 / kMaxScale && scale <= kMaxScale)) {
    fail<ModelError>("it has the scale {}, but each must be from 2^-24 to 2^24", scale);
  }
  std::array<double, 2> up{0, 1};  // The last two convergents of the continued fraction.
  std::array<double, 2> down{1, 0};
  for (double a = scale, b = 1; b != 0; a = std::exchange(b, std::fmod(a, b))) {
    const double term = std::round((a - std::fmod(a, b)) / b);
    up = {up[1], term * up[1] + up[0]};
    down = {down[1], term * down[1] + down[0]};
    if (static_cast<float>(up[1] / down[1]) == static_cast<float>(scale)) break;
  }
  const Dim numerator = static_cast<int64_t>(up[1]);
  const Dim denominator = static_cast<int64_t>(down[1]);
  return {floor_div(size * numerator, denominator), numerator, denominator};
}

void expect_one_each(std::string_view name, size_t count, size_t needed) {
  if (count != needed) fail<ModelError>("it has {} {}, but needs {}", count, name, needed);
}

std::vector<Target> by_scales(const Shape& sizes, const std::vector<double>& scales) {
  expect_one_each("scales", scales.size(), sizes.size());
  std::vector<Target> targets(sizes.size());
  std::ranges::transform(sizes, scales, targets.begin(), scaled);
  return targets;
}

std::vector<Target> by_sizes(const Shape& sizes, const Shape& wanted, std::string_view policy) {
  expect_one_each("sizes", wanted.size(), sizes.size());
  std::vector<Target> targets;
  targets.reserve(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) targets.push_back({wanted[i], wanted[i], sizes[i]});
  if (policy == "stretch" || targets.empty()) return targets;
  const auto [least, greatest] = std::ranges::minmax(targets, [](const Target& a, const Target& b) {
    return fixed_sizes({a.up * b.down - b.up * a.down})[0] < 0;
  });
  const Target& common = policy == "not_larger" ? least : greatest;
  if (common.down == 0) fail<ModelError>("an empty axis has no aspect ratio");
  for (size_t i = 0; i < sizes.size(); ++i) {
    targets[i] = {floor_div(sizes[i] * common.up * 2 + common.down, common.down * 2), common.up,
                  common.down};
  }
  return targets;
}

// Exporters write an empty tensor for an operand that they leave out.
const Value* filled_input(Expansion& node, size_t index) {
  const Value* value = node.optional_input(index);
  return value != nullptr && product(value->shape()) != 0 ? value : nullptr;
}

std::vector<Target> read_targets(Expansion& node, const Shape& sizes, bool crops) {
  if (node.opset() < 9)
    return by_scales(sizes, node.reals("scales").value_or(std::vector<double>()));
  if (node.opset() < 11) return by_scales(sizes, node.numbers_of(node.input(1)));
  const Value* region = filled_input(node, 1);
  const Value* scales = filled_input(node, 2);
  const Value* wanted = filled_input(node, 3);
  if ((scales == nullptr) == (wanted == nullptr))
    fail<ModelError>("it needs either scales or sizes");
  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<Target> targets = scales != nullptr ? by_scales(sizes, node.numbers_of(scales))
                                                  : by_sizes(sizes, node.dims_of(wanted), policy);
  if (!crops || region == nullptr) return targets;
  const std::vector<double> bounds = node.numbers_of(region);
  expect_one_each("bounds in its roi", bounds.size(), 2 * sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    targets[i].crop_start = bounds[i];
    targets[i].crop_end = bounds[sizes.size() + i];
  }
  return targets;
}

Attributes read_filter(Expansion& node) {
  const std::string_view mode = node.choice("mode", {"nearest", "linear", "cubic", "bilinear"});
  const std::string_view coordinates =
      node.opset() < 11 ? "asymmetric"
                        : node.choice("coordinate_transformation_mode",
                                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                       "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                       "tf_crop_and_resize"});
  const std::string_view rounding =
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  return {{"mode", std::string(mode == "bilinear" ? "linear" : mode)},
          {"coordinates", std::string(coordinates)},
          {"rounding", std::string(rounding)},
          {"antialias", int64_t{node.flag("antialias")}},
          {"exclude_outside", int64_t{node.flag("exclude_outside")}},
          {"cubic_a", node.real("cubic_coeff_a", -0.75)},
          {"outside", node.real("extrapolation_value", 0)}};
}

Outputs resize(Expansion& node) {
  Value* x = node.input(0);
  const DType dtype = x->dtype();
  Attributes filter = read_filter(node);
  const Sizes axes =
      checked_axes(node.integers("axes").value_or(axis_range(0, x->rank())), x->rank());
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(x->shape()[axis]);
  const std::vector<Target> targets =
      read_targets(node, sizes, filter.text("coordinates") == "tf_crop_and_resize");
  const bool blends = filter.text("mode") != "nearest";
  if (blends) x = node.widen(x);
  // Inner axes first: their passes cannot work on whole rows, and see less of an image that grows.
  for (size_t i = axes.size(); i-- > 0;) {
    const Target& target = targets[i];
    if (target.up == target.down && target.crop_start == 0 && target.crop_end == 1) continue;
    filter.set("axis", axes[i]);
    filter.set("sizes", Shape{target.size, target.up, target.down});
    filter.set("crop_start", target.crop_start);
    filter.set("crop_end", target.crop_end);
    if (node.opset() < 11) {
      filter.set("rounding",
                 std::string(always_at_most(target.down, target.up) ? "floor" : "ceil"));
    }
    x = node.builder().add(kResample, {x}, filter);
  }
  return {node.cast(blends && !is_float(dtype) ? node.apply(kRound, {x}) : x, dtype)};
}

Outputs grid_sample(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 3, kMaxRank);
  const int axes = x->rank() - 2;
  Value* grid = node.widen(node.input(1));
  expect_rank(grid, x->rank(), x->rank());
  const Shape places = axes_between(grid, 1, axes + 1);
  std::string_view mode = node.opset() < 20
                              ? node.choice("mode", {"bilinear", "nearest", "bicubic"})
                              : node.choice("mode", {"linear", "nearest", "cubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const bool aligned = node.flag("align_corners");

  grid = node.reshape(grid, {grid->shape()[0], product(places), axes});
  std::vector<Value*> sizes;
  for (const Dim& size : axes_between(x, 2, x->rank())) {
    sizes.push_back(size_value(node, aligned ? size - 1 : size, grid->dtype()));
  }
  // The grid lists the last axis first, and spans -1 to 1.
  Value* doubled =
      node.apply(kMul, {node.apply(kAdd, {reversed(node, grid, 2), 1.0}), stack(node, sizes, {})});
  Value* points = node.apply(kMul, {aligned ? doubled : node.apply(kSub, {doubled, 1.0}), 0.5});
  Value* result = node.builder().add(
      kSample, {node.widen(x), points},
      {{"mode", std::string(mode)},
       {"padding", std::string(node.choice("padding_mode", {"zeros", "border", "reflection"}))},
       {"align_corners", int64_t{aligned}}});
  return {node.cast(replace_axes(node, result, 2, 3, places), x->dtype())};
}

Outputs affine_grid(Expansion& node) {
  Value* theta = node.cast(node.input(0), DType::kFloat64);
  const Shape size = node.dims_of(node.input(1));
  if (size.size() != 4 && size.size() != 5) fail<ModelError>("its size must have 4 or 5 entries");
  const Shape places(size.begin() + 2, size.end());
  const auto axes = static_cast<int>(places.size());
  node.expect_shape(theta, {size[0], axes, axes + 1});
  const bool aligned = node.flag("align_corners");
  std::vector<Value*> coordinates;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const Dim& count = places[axis];
    Value* doubled =
        node.apply(kMul, {node.cast(positions(node, count, axes - 1 - axis), theta->dtype()), 2.0});
    // An axis of one element has it in the middle, as in PyTorch.
    Value* centred = node.apply(kSub, {doubled, size_value(node, count - 1, theta->dtype())});
    Value* extent = size_value(node, aligned ? max(count - 1, 1) : count, theta->dtype());
    coordinates.push_back(node.apply(kDiv, {centred, extent}));
  }
  coordinates.push_back(node.scalar(theta->dtype(), 1));
  Value* grid = node.reshape(stack(node, coordinates, places), {product(places), axes + 1});
  Value* result = node.builder().add(kMatMul, {grid, permute(node, theta, {0, 2, 1})});
  return {node.cast(replace_axes(node, result, 1, 2, places), node.input(0)->dtype())};
}

// The corners of boxes, in the image's elements.
std::array<Value*, 2> read_corners(Expansion& node, Value* boxes, int first) {
  expect_rank(boxes, 2, 2);
  node.expect_shape(boxes, {boxes->shape()[0], first + 4});
  boxes = node.apply(kMul, {node.widen(boxes), node.real("spatial_scale", 1)});
  return {part_of(node, boxes, 1, first, 2), part_of(node, boxes, 1, first + 2, 2)};
}

Outputs pool_regions(Expansion& node, Value* start, Value* end, Value* images, Attributes how) {
  Value* boxes = node.call("Concat", {start, end}, {attribute("axis", int64_t{1})});
  return {node.builder().add(kRegionPool, {node.input(0), boxes, images}, std::move(how))};
}

Outputs roi_align(Expansion& node) {
  auto [start, end] = read_corners(node, node.input(1), 0);
  if (node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel") {
    start = node.apply(kSub, {start, 0.5});
    end = node.apply(kSub, {end, 0.5});
  } else {
    end = node.apply(kMax, {end, node.apply(kAdd, {start, 1.0})});
  }
  return pool_regions(
      node, start, end, node.input(2),
      {{"mode", std::string(node.choice("mode", {"avg", "max"}))},
       {"size", Sizes{node.positive("output_height", 1), node.positive("output_width", 1)}},
       {"samples", node.integer("sampling_ratio", 0)}});
}

Outputs max_roi_pool(Expansion& node) {
  auto [start, last] = read_corners(node, node.input(1), 1);
  for (Value** corner : {&start, &last}) {  // Rounded, with ties away from zero.
    Value* size = node.apply(kFloor, {node.apply(kAdd, {node.apply(kAbs, {*corner}), 0.5})});
    *corner = node.apply(kMul, {size, node.apply(kSign, {*corner})});
  }
  Value* end = node.apply(kAdd, {node.apply(kMax, {last, start}), 1.0});
  Value* images =
      node.cast(join_axes(node, part_of(node, node.input(1), 1, 0, 1), 0), DType::kInt64);
  if (!node.has("pooled_shape")) fail<ModelError>("its attribute 'pooled_shape' is missing");
  return pool_regions(node, start, end, images,
                      {{"mode", std::string("whole")},
                       {"size", read_list(node, "pooled_shape", 2, 1)},
                       {"samples", int64_t{0}}});
}

constexpr auto kResizeTable = std::to_array<Operator>({
    {"AffineGrid", 20, affine_grid},
    {"GridSample", 16, grid_sample},
    {"MaxRoiPool", 1, max_roi_pool},
    {"Resize", 10, resize},
    {"RoiAlign", 10, roi_align},
    {"Upsample", 7, resize},
});

}  // namespace

std::span<const Operator> resize_operators() { return kResizeTable; }

}  // namespace ridgeline::onnx
