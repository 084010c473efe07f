#include "ops/data_sized.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/checkpoint.h"
#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"
#include "base/os/memory.h"

namespace ridgeline::ops {
namespace {

// A tensor as [outer, length, inner] around one axis.
struct Slices {
  Slices(const Tensor& x, int axis)
      : outer(element_count(std::span(x.shape()).first(axis))),
        length(x.shape()[axis]),
        inner(element_count(std::span(x.shape()).subspan(axis + 1))) {}

  int64_t outer;
  int64_t length;
  int64_t inner;
};

Tensor take(const Tensor& x, int axis, const Sizes& indices) {
  Sizes shape = x.shape();
  shape[axis] = std::ssize(indices);
  Tensor result = Tensor::empty(x.dtype(), std::move(shape));
  if (result.size() == 0) return result;
  const Slices slices(x, axis);
  const size_t bytes = slices.inner * dtype_size(x.dtype());
  const auto* from = static_cast<const std::byte*>(x.data());
  auto* to = static_cast<std::byte*>(result.mutable_data());
  for (int64_t outer = 0; outer < slices.outer; ++outer) {
    for (const int64_t index : indices) {
      std::memcpy(to, from + (outer * slices.length + index) * bytes, bytes);
      to += bytes;
    }
  }
  return result;
}

Sizes places_of_nonzero(const Tensor& x) {
  Sizes places;
  visit_dtype(x.dtype(), [&]<class T>(std::type_identity<T>) {
    // A caller's bools need not be 0 or 1.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
    using Number = std::conditional_t<std::is_arithmetic_v<T>, Stored, float>;
    const std::span values(static_cast<const Stored*>(x.data()), x.size());
    const auto is_set = [](Stored value) { return static_cast<Number>(value) != Number{}; };
    const auto count = static_cast<size_t>(std::ranges::count_if(values, is_set));
    os::expect_room(count * sizeof(int64_t));
    places.reserve(count);
    for (int64_t i = 0; i < x.size(); ++i) {
      if (is_set(values[i])) places.push_back(i);
    }
  });
  return places;
}

// Integers in the order of the elements.
Sizes sort_keys(const Tensor& x) {
  if (!is_float(x.dtype())) {
    if (x.dtype() != DType::kUint64) return to_integers(x);
    Sizes keys;
    for (const uint64_t value : x.values<uint64_t>()) {
      keys.push_back(static_cast<int64_t>(value ^ uint64_t{1} << 63));
    }
    return keys;
  }
  Sizes keys;
  for (const double value : to_doubles(x)) {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    keys.push_back(std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

Tensor list_of(const Sizes& values) { return Tensor::of({std::ssize(values)}, values); }

struct Box {
  Box(const float* at, bool centred) {
    for (int axis = 0; axis < 2; ++axis) {
      const float a = at[axis];
      const float b = at[axis + 2];
      low[axis] = centred ? a - b / 2 : std::min(a, b);
      high[axis] = centred ? a + b / 2 : std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool overlaps(const Box& other, float threshold) const {
    float shared = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const float extent =
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
      if (extent <= 0) return false;
      shared *= extent;
    }
    return shared / (area() + other.area() - shared) > threshold;
  }

  std::array<float, 2> low{};
  std::array<float, 2> high{};
};

// The boxes of one class that stay, from the best down.
Sizes suppress(const float* boxes, std::span<const float> scores, const Suppression& options,
               Pace& pace) {
  Sizes heap;
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    if (options.has_least_score ? scores[i] > options.least_score : !std::isnan(scores[i])) {
      heap.push_back(i);
    }
  }
  const auto is_worse = [&](int64_t a, int64_t b) {
    return scores[a] < scores[b] || (scores[a] == scores[b] && a > b);
  };
  std::ranges::make_heap(heap, is_worse);
  Sizes chosen;
  std::vector<Box> kept;
  for (; !heap.empty() && std::ssize(chosen) < options.most_per_class; heap.pop_back()) {
    pace.add(std::ssize(kept) + 1);
    std::ranges::pop_heap(heap, is_worse);
    const Box box(boxes + 4 * heap.back(), options.centred_boxes);
    const auto hides = [&](const Box& better) { return better.overlaps(box, options.overlap); };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    chosen.push_back(heap.back());
  }
  return chosen;
}

}  // namespace

Tensor nonzero(const Tensor& x) {
  Sizes places = places_of_nonzero(x);
  Tensor result = Tensor::empty(DType::kInt64, {x.rank(), std::ssize(places)});
  const std::span<int64_t> coordinates = result.mutable_values<int64_t>();
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const int64_t size = x.shape()[axis];
    for (size_t i = 0; i < places.size(); ++i) {
      coordinates[axis * places.size() + i] = places[i] % size;
      places[i] /= size;
    }
  }
  return result;
}

Tensor compress(const Tensor& x, const Tensor& condition, int axis) {
  const Sizes places = places_of_nonzero(condition);
  if (!places.empty() && places.back() >= x.shape()[axis]) {
    fail<InputError>("its condition selects entry {} of only {}", places.back(), x.shape()[axis]);
  }
  return take(x, axis, places);
}

std::vector<Tensor> unique(const Tensor& x, int axis, bool sorted) {
  const Slices slices(x, axis);
  const Sizes keys = sort_keys(x);
  os::expect_room(6 * slices.length * sizeof(int64_t));
  Pace pace;
  const auto is_less = [&](int64_t a, int64_t b) {
    pace.add(1);
    for (int64_t outer = 0; outer < slices.outer && slices.inner > 0; ++outer) {
      const int64_t* left = &keys[(outer * slices.length + a) * slices.inner];
      const int64_t* right = &keys[(outer * slices.length + b) * slices.inner];
      const auto [l, r] = std::mismatch(left, left + slices.inner, right);
      if (l != left + slices.inner) return *l < *r;
    }
    return false;
  };
  Sizes order(slices.length);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, is_less);

  Sizes firsts;
  Sizes inverse(slices.length);  // At first, where the first equal slice is.
  for (const int64_t index : order) {
    if (firsts.empty() || is_less(firsts.back(), index)) firsts.push_back(index);
    inverse[index] = firsts.back();
  }
  if (!sorted) std::ranges::sort(firsts);
  Sizes ranks(slices.length);
  for (int64_t i = 0; i < std::ssize(firsts); ++i) ranks[firsts[i]] = i;
  Sizes counts(firsts.size());
  for (int64_t& entry : inverse) {
    entry = ranks[entry];
    ++counts[entry];
  }
  return {take(x, axis, firsts), list_of(firsts), list_of(inverse), list_of(counts)};
}

Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores, const Suppression& options) {
  const Sizes& shape = scores.shape();
  if (boxes.shape() != Sizes{shape[0], shape[2], 4}) {
    fail<InputError>("its boxes of shape {} do not go with scores of shape {}",
                     format_sizes(boxes.shape()), format_sizes(shape));
  }
  Sizes rows;
  Pace pace;
  for (int64_t line = 0; line * shape[2] < scores.size(); ++line) {
    const int64_t batch = line / shape[1];
    for (const int64_t box :
         suppress(boxes.values<float>().data() + batch * shape[2] * 4,
                  scores.values<float>().subspan(line * shape[2], shape[2]), options, pace)) {
      rows.insert(rows.end(), {batch, line % shape[1], box});
    }
  }
  return Tensor::of({std::ssize(rows) / 3, 3}, rows);
}

}  // namespace ridgeline::ops
