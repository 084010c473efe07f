// The operators of reduce.h that walk along one axis: searches and running totals.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/reduce.h"
#include "ops/rules.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

// Input 0 as [outer, length, inner], with the attribute "axis" in the middle.
struct Lines {
  explicit Lines(const Evaluation& call) {
    const Sizes& shape = call.inputs[0].shape();
    const auto axis = static_cast<size_t>(call.attributes.integer("axis"));
    outer = count_between(shape, 0, axis);
    length = shape[axis];
    inner = count_between(shape, axis + 1, shape.size());
  }

  int64_t at(int64_t i, int64_t k, int64_t j) const { return (i * length + k) * inner + j; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

std::vector<Type> infer_search(const Node& node, Assumptions& assumptions) {
  Shape shape = node.inputs[0]->shape();
  const size_t axis = axis_of(node);
  if (!assumptions.at_most(1, shape[axis])) {
    fail<ModelError>("expected elements to choose from on axis {}, but it is empty", axis);
  }
  shape[axis] = 1;
  return {{DType::kInt64, shape}};
}

void evaluate_search(const Evaluation& call) {
  const bool greatest = &call.op == &kArgMax;
  const bool last = call.attributes.integer("last") != 0;
  const Lines lines(call);
  const std::span<int64_t> out = call.outputs[0].mutable_values<int64_t>();
  std::ranges::fill(out, 0);
  visit_wide(call.inputs[0].dtype(), [&]<class T>(std::type_identity<T>) {
    const Tensor wide = converted(call.inputs[0], kDTypeOf<T>);
    const std::span<const T> x = wide.values<T>();
    for (int64_t i = 0; i < lines.outer; ++i) {
      for (int64_t k = 1; k < lines.length; ++k) {
        for (int64_t j = 0; j < lines.inner; ++j) {
          int64_t& index = out[i * lines.inner + j];
          const T best = x[lines.at(i, index, j)];
          const T next = x[lines.at(i, k, j)];
          if (last ? !beats(best, next, greatest) : beats(next, best, greatest)) index = k;
        }
      }
    }
  });
}

std::vector<Type> infer_top(const Node& node, Assumptions& assumptions) {
  Shape shape = node.inputs[0]->shape();
  Dim& size = shape[axis_of(node)];
  const Dim count = product(node.attributes.dims("count"));
  if (!assumptions.at_most(count, size)) {
    fail<ModelError>("expected a count of at most {}, but got {}", size.to_string(),
                     count.to_string());
  }
  size = count;
  return {{DType::kInt64, shape}};
}

void evaluate_top(const Evaluation& call) {
  const bool largest = call.attributes.integer("largest") != 0;
  const int64_t count = product(call.attributes.dims("count")).constant();
  const Lines lines(call);
  const std::span<int64_t> out = call.outputs[0].mutable_values<int64_t>();
  visit_wide(call.inputs[0].dtype(), [&]<class T>(std::type_identity<T>) {
    const Tensor wide = converted(call.inputs[0], kDTypeOf<T>);
    Sizes order(lines.length);
    for (int64_t line = 0; line < lines.outer * lines.inner; ++line) {
      const int64_t i = line / lines.inner;
      const int64_t j = line % lines.inner;
      const T* x = wide.values<T>().data() + lines.at(i, 0, j);
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(
          order.begin(), order.begin() + count, order.end(), [&](int64_t a, int64_t b) {
            if (beats(x[b * lines.inner], x[a * lines.inner], true)) return !largest;
            return beats(x[a * lines.inner], x[b * lines.inner], true) ? largest : a < b;
          });
      for (int64_t k = 0; k < count; ++k) out[(i * count + k) * lines.inner + j] = order[k];
    }
  });
}

std::vector<Type> infer_running(const Node& node, Assumptions& /*assumptions*/) {
  axis_of(node);
  const Domain domain = node.is(kLogCumSumExp) ? Domain::kFloats : Domain::kNumbers;
  return {{common_dtype(node, domain), node.inputs[0]->shape()}};
}

template <class T>
T start_of(const Op& op) {
  if (&op == &kLogCumSumExp) return -std::numeric_limits<T>::infinity();
  return &op == &kCumProd ? 1 : 0;
}

template <class T>
T extended(const Op& op, T total, T x) {
  if constexpr (std::is_floating_point_v<T>) {
    if (&op == &kLogCumSumExp) {
      const T distance = total == x ? 0 : std::fabs(total - x);  // Also between infinities.
      return std::max(total, x) + std::log1p(std::exp(-distance));
    }
  }
  return static_cast<T>(&op == &kCumProd ? wrapping(total) * wrapping(x)
                                         : wrapping(total) + wrapping(x));
}

void evaluate_running(const Evaluation& call) {
  const bool exclusive = call.attributes.integer("exclusive") != 0;
  const bool reverse = call.attributes.integer("reverse") != 0;
  const Lines lines(call);
  visit_wide(call.inputs[0].dtype(), [&]<class T>(std::type_identity<T>) {
    const Tensor wide = Tensor::empty(kDTypeOf<T>, call.inputs[0].shape());
    convert(call.inputs[0], wide);
    const std::span<T> x = wide.mutable_values<T>();
    for (int64_t i = 0; i < lines.outer; ++i) {
      std::vector<T> totals(lines.inner, start_of<T>(call.op));
      for (int64_t k = 0; k < lines.length; ++k) {
        for (int64_t j = 0; j < lines.inner; ++j) {
          T& element = x[lines.at(i, reverse ? lines.length - 1 - k : k, j)];
          const T before = totals[j];
          totals[j] = extended(call.op, before, element);
          element = exclusive ? before : totals[j];
        }
      }
    }
    convert(wide, call.outputs[0]);
  });
}

constexpr Op running_total(std::string_view name) {
  return {.name = name, .infer = infer_running, .evaluate = evaluate_running, .flops = input_count};
}

}  // namespace

constinit const Op kArgMin{
    .name = "ArgMin", .infer = infer_search, .evaluate = evaluate_search, .flops = input_count};
constinit const Op kArgMax{
    .name = "ArgMax", .infer = infer_search, .evaluate = evaluate_search, .flops = input_count};
constinit const Op kTopIndices{
    .name = "TopIndices", .infer = infer_top, .evaluate = evaluate_top, .flops = input_count};

constinit const Op kCumSum = running_total("CumSum");
constinit const Op kCumProd = running_total("CumProd");
constinit const Op kLogCumSumExp = running_total("LogCumSumExp");

}  // namespace ridgeline::ops
