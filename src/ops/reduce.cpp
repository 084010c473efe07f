#include "ops/reduce.h"

#include <algorithm>

#include "base/view.h"
#include "ops/rules.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

enum class Kind : uint8_t { kSum, kMean, kProd, kMin, kMax };

constexpr bool is_search(Kind kind) { return kind == Kind::kMin || kind == Kind::kMax; }

std::vector<Type> infer_reduce(const Node& node, Kind kind) {
  const DType dtype = common_dtype(node, is_search(kind) ? Domain::kAll : Domain::kNumbers);
  const Sizes& axes = node.attributes.integers("axes");
  if (axes.empty() || std::ranges::adjacent_find(axes, std::greater_equal()) != axes.end()) {
    fail<ModelError>("expected one or more distinct axes in ascending order, but got {}",
                     format_sizes(axes));
  }
  Shape shape = node.inputs[0]->shape();
  for (const int64_t axis : axes) shape[checked_axis(axis, node.inputs[0]->rank())] = 1;
  return {{dtype, shape}};
}

// Calls `visit(from, to)` with the position of each element, in order, and that of its total.
template <class Visitor>
void for_each_pair(const Sizes& shape, const Sizes& reduced, const Visitor& visit) {
  const View totals{.shape = reduced, .strides = row_major_strides(reduced)};
  const Sizes strides = totals.broadcast_strides(totals.rank());
  const LoopNest nest = LoopNest::merged(shape, {&strides, 1});
  const int64_t count = element_count(shape);
  const int64_t length = nest.row_length();
  const int64_t stride = nest.strides[0].back();
  for (int64_t row = 0; row * length < count; ++row) {
    const int64_t start = nest.row_offset(0, row);
    for (int64_t i = 0; i < length; ++i) visit(row * length + i, start + i * stride);
  }
}

template <class T>
T combine(Kind kind, T total, T x) {
  if (is_search(kind)) return beats(x, total, kind == Kind::kMax) ? x : total;
  return static_cast<T>(kind == Kind::kProd ? wrapping(total) * wrapping(x)
                                            : wrapping(total) + wrapping(x));
}

template <class T>
T identity(Kind kind, DType dtype) {
  if (!is_search(kind)) return kind == Kind::kProd ? 1 : 0;
  const Tensor limit = converted(extreme_value(dtype, kind == Kind::kMin), kDTypeOf<T>);
  return limit.values<T>()[0];
}

void evaluate_reduce(const Evaluation& call, Kind kind) {
  const Tensor& out = call.outputs[0];
  visit_wide(out.dtype(), [&]<class T>(std::type_identity<T>) {
    const Tensor wide = converted(call.inputs[0], kDTypeOf<T>);
    const std::span<const T> x = wide.values<T>();
    std::vector<T> totals(out.size(), identity<T>(kind, out.dtype()));
    for_each_pair(wide.shape(), out.shape(), [&](int64_t from, int64_t to) {
      totals[to] = combine(kind, totals[to], x[from]);
    });
    const int64_t count = wide.size() / out.size();
    if (kind == Kind::kMean && (count > 0 || std::is_floating_point_v<T>)) {
      for (T& total : totals) total /= static_cast<T>(count);
    }
    convert(kDTypeOf<T>, totals.data(), out.dtype(), out.mutable_data(), out.size());
  });
}

Dim combine_sizes(Kind kind, const Dim& a, const Dim& b) {
  if (is_search(kind)) return kind == Kind::kMin ? min(a, b) : max(a, b);
  return kind == Kind::kProd ? a * b : a + b;
}

std::optional<Shape> track_reduce(const Node& node, Kind kind) {
  const Value& x = *node.inputs[0];
  const bool sizes = x.dtype() == DType::kInt32 || x.dtype() == DType::kInt64;
  if (!x.elements || kind == Kind::kMean || !sizes) return std::nullopt;
  const Sizes reduced = evaluate(node.output()->shape());
  Shape totals(element_count(reduced), identity<int64_t>(kind, x.dtype()));
  try {
    for_each_pair(evaluate(x.shape()), reduced, [&](int64_t from, int64_t to) {
      const Dim& element = (*x.elements)[from];
      // A symbol's range passes the limits of int32, which would stay in a minimum or maximum.
      const bool first = totals[to] == identity<int64_t>(kind, x.dtype());
      totals[to] = first ? element : combine_sizes(kind, totals[to], element);
    });
  } catch (const Error&) {
    return std::nullopt;  // It overflows a Dim, so the node has to run.
  }
  const auto fits = [&](const Dim& total) { return fits_dtype(total, x.dtype()); };
  return std::ranges::all_of(totals, fits) ? std::optional(totals) : std::nullopt;
}

template <Kind kKind>
constexpr Op reduction(std::string_view name) {
  return {.name = name,
          .infer = [](const Node& node, Assumptions&) { return infer_reduce(node, kKind); },
          .evaluate = [](const Evaluation& call) { evaluate_reduce(call, kKind); },
          .track = [](const Node& node) { return track_reduce(node, kKind); },
          .flops = input_count};
}

}  // namespace

constinit const Op kReduceSum = reduction<Kind::kSum>("ReduceSum");
constinit const Op kReduceMean = reduction<Kind::kMean>("ReduceMean");
constinit const Op kReduceProd = reduction<Kind::kProd>("ReduceProd");
constinit const Op kReduceMin = reduction<Kind::kMin>("ReduceMin");
constinit const Op kReduceMax = reduction<Kind::kMax>("ReduceMax");

Value* reduce(Builder& builder, const Op& op, Value* x, Sizes axes) {
  return builder.add(op, {x}, {{"axes", std::move(axes)}});
}

}  // namespace ridgeline::ops
