#include "rewrite/channels.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <ranges>

#include "base/limits.h"
#include "graph/formats.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/resample.h"
#include "ops/window.h"
#include "rewrite/match.h"

namespace ridgeline::rewriting {
namespace {

constexpr int kMaxStepsFromConv = 12;
constexpr size_t kMaxGroupSteps = 2;  // A scale and a bias.

// With this many filters for each channel, the general kernel fills its vectors.
constexpr int64_t kManyFilters = 8;

Sizes axes_from(int first, int end) {
  Sizes axes(end - first);
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

// Whether a Conv made it, through operators that keep the order of its axes.
bool comes_from_conv(const Value* image) {
  for (int step = 0; step < kMaxStepsFromConv && image->producer != nullptr; ++step) {
    const Node& node = *image->producer;
    if (node.is(ops::kConv)) return true;
    const bool keeps_order = node.op->is_elementwise() || node.is(ops::kConcat) ||
                             node.is(ops::kPad) || node.is(ops::kResample) ||
                             node.is(ops::kMaxPool) || node.is(ops::kAveragePool);
    const auto input = std::ranges::find_if(node.inputs, [&](const Value* value) {
      return !value->is_constant() && value->rank() == image->rank();
    });
    if (!keeps_order || input == node.inputs.end()) return false;
    image = *input;
  }
  return false;
}

// An image [batch, channels, spatial...] whose channels form groups.
struct ChannelGroups {
  // The mean of each group of what is shaped like the image, as [batch, groups, 1].
  Value* mean_of(Value* x) const {
    x = ops::reduce(builder, ops::kReduceMean, x, axes_from(2, image->rank()));
    x = ops::reshape(builder, x, {image->shape()[0], groups, size});
    return size == 1 ? x : ops::reduce(builder, ops::kReduceMean, x, {2});
  }

  // From what broadcasts to [batch, groups, 1], to what broadcasts to the image.
  Value* for_each_channel(Value* x) const {
    Shape shape(image->rank(), 1);
    if (x->rank() == 3) shape[0] = x->shape()[0];
    shape[1] = groups * size;
    return ops::reshape(builder, ops::broadcast(builder, x, {shape[0], groups, size}), shape);
  }

  Builder& builder;
  Value* image;
  int64_t groups;
  int64_t size;
};

// `norm` takes the image as [batch, groups, the rest], and has no scale or bias.
std::optional<ChannelGroups> groups_of(Builder& builder, const Node& norm, Value* image) {
  const Shape& rows = norm.inputs[0]->shape();
  const Shape& shape = image->shape();
  if (rows.size() != 3 || shape.size() < 3 || rows[0] != shape[0] || !rows[1].is_constant() ||
      !shape[1].is_constant() || !has_room_to_rescale(image->dtype()) || !comes_from_conv(image) ||
      uniform_of(norm.inputs[1]) != 1 || uniform_of(norm.inputs[2]) != 0) {
    return std::nullopt;
  }
  const int64_t groups = rows[1].constant();
  const int64_t channels = shape[1].constant();
  if (groups == 0 || channels == 0 || channels % groups != 0) return std::nullopt;
  return ChannelGroups{builder, image, groups, channels / groups};
}

Value* normalize_groups(const ChannelGroups& groups, const Node& norm) {
  Builder& builder = groups.builder;
  const auto number = [&](double x) { return builder.scalar(groups.image->dtype(), x); };
  Value* mean = groups.mean_of(groups.image);
  Value* centred = builder.add(ops::kSub, {groups.image, groups.for_each_channel(mean)});
  Value* variance = groups.mean_of(builder.add(ops::kMul, {centred, centred}));
  variance = builder.add(ops::kAdd, {variance, number(norm.attributes.real("epsilon"))});
  Value* scale = builder.add(ops::kDiv, {number(1), builder.add(ops::kSqrt, {variance})});
  // Centred again in other words, as a shared result would be stored and read back.
  Value* shift = groups.for_each_channel(builder.add(ops::kNeg, {mean}));
  centred = builder.add(ops::kAdd, {groups.image, shift});
  return builder.add(ops::kMul, {centred, groups.for_each_channel(scale)});
}

// Instance and group normalisation are a LayerNorm of rows that a channels-last image does not
// have. As means over the spatial axes and elementwise work, they read it where it lies.
Value* normalize_in_place(Builder& builder, const Node& node) {
  if (node.is(ops::kLayerNorm)) {
    // Its scale may have fixed a size that is open in the image.
    if (node.output()->type != node.inputs[0]->type) return nullptr;
    const std::optional<ChannelGroups> groups = groups_of(builder, node, node.inputs[0]);
    return groups ? normalize_groups(*groups, node) : nullptr;
  }
  if (!node.is(ops::kReshape)) return nullptr;
  std::vector<const Node*> steps;  // By a constant for each group.
  const Value* rows = node.inputs[0];
  while (steps.size() < kMaxGroupSteps) {
    const Node* step = made_only_for_user(rows, ops::kAdd);
    if (step == nullptr) step = made_only_for_user(rows, ops::kMul);
    if (step == nullptr || step->inputs[0]->type != rows->type || !is_foldable(step->inputs[1]) ||
        !varies_only_along(step->inputs[1]->shape(), 1, 3)) {
      break;
    }
    rows = steps.emplace_back(step)->inputs[0];
  }
  const Node* norm = made_only_for_user(rows, ops::kLayerNorm);
  const Node* merge = norm != nullptr ? made_by(norm->inputs[0], ops::kReshape) : nullptr;
  if (merge == nullptr || merge->inputs[0]->type != node.output()->type) return nullptr;
  const std::optional<ChannelGroups> groups = groups_of(builder, *norm, merge->inputs[0]);
  if (!groups) return nullptr;
  Value* result = normalize_groups(*groups, *norm);
  for (const Node* step : steps | std::views::reverse) {
    result = builder.add(*step->op, {result, groups->for_each_channel(step->inputs[1])});
  }
  return result;
}

// A few filters for each channel, as in a depthwise ConvTranspose, are one for each of a few
// copies.
Value* repeat_depthwise_channels(Builder& builder, const Node& node) {
  if (!node.is(ops::kConv)) return nullptr;
  Value* x = node.inputs[0];
  Value* weights = node.inputs[1];
  const int rank = x->rank();
  const int64_t groups = node.attributes.integer("groups");
  if (x->dtype() != DType::kFloat32 || rank >= kMaxRank || !weights->is_constant() ||
      has_declared_format(node) || weights->shape()[1] != 1 || groups < kManyFilters) {
    return nullptr;
  }
  const int64_t filters = weights->shape()[0].constant();
  if (filters <= groups || filters >= kManyFilters * groups) return nullptr;

  Sizes perm = axes_from(0, rank);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  x = ops::transpose(builder, x, perm);
  Shape shape = x->shape();
  shape.emplace_back(1);
  x = ops::reshape(builder, x, shape);
  shape.back() = filters / groups;
  x = ops::broadcast(builder, x, shape);
  shape.pop_back();
  shape.back() = filters;
  perm = axes_from(0, rank);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  x = ops::transpose(builder, ops::reshape(builder, x, shape), perm);
  Attributes attributes = node.attributes;
  attributes.set("groups", filters);
  return builder.add(ops::kConv, {x, weights}, std::move(attributes));
}

constexpr std::array kChannelRules{
    Rule{"normalize_in_place", normalize_in_place},
    Rule{"repeat_depthwise_channels", repeat_depthwise_channels},
};

}  // namespace

std::span<const Rule> channel_rules() { return kChannelRules; }

}  // namespace ridgeline::rewriting
