#include "ops/text/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checkpoint.h"
#include "base/dtype.h"
#include "base/elements.h"
#include "base/limits.h"

namespace ridgeline::ops {
namespace {

template <class T>
std::string bytes_of_number(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// Calls `visit` with bytes for each element, which are equal where the elements are.
template <class Visitor>
void for_each_key(const Tensor& x, const Visitor& visit) {
  if (x.dtype() == DType::kString) {
    std::ranges::for_each(x.values<std::string>(), visit);
  } else if (is_float(x.dtype())) {
    constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
    for (const double v : to_doubles(x)) visit(bytes_of_number(std::isnan(v) ? kNan : v + 0.0));
  } else {
    for (const int64_t v : to_integers(x)) visit(bytes_of_number(v));
  }
}

}  // namespace

Vocabulary::Vocabulary(const Tensor& entries) : size_(entries.size()) {
  int64_t place = 0;
  for_each_key(entries, [&](const std::string& key) { places_[key] = place++; });
}

Sizes Vocabulary::places_of(const Tensor& x) const {
  Sizes places;
  places.reserve(x.size());
  for_each_key(x, [&](const std::string& key) {
    const auto found = places_.find(key);
    places.push_back(found == places_.end() ? size_ : found->second);
  });
  return places;
}

NgramCounter::NgramCounter(Options options)
    : options_(std::move(options)), vocabulary_(options_.pool) {
  const Sizes& columns = options_.columns;
  if (columns.empty() || std::ranges::min(columns) < 0 ||
      std::ranges::max(columns) >= kMaxElements) {
    fail<ModelError>("its ngram_indexes must be a list of places in its result");
  }
  width_ = std::ranges::max(columns) + 1;
  if (!options_.weights.empty() && options_.weights.size() != columns.size()) {
    fail<ModelError>("it has {} weights for {} n-grams", options_.weights.size(), columns.size());
  }
  std::map<int64_t, float> weights;
  for (size_t i = 0; i < columns.size(); ++i) {
    weights[columns[i]] = options_.weights.empty() ? 1 : static_cast<float>(options_.weights[i]);
  }
  weights_.assign(weights.begin(), weights.end());
  const Sizes tokens = vocabulary_.places_of(options_.pool);
  Sizes bounds = options_.starts;
  bounds.push_back(std::ssize(tokens));
  if (bounds[0] < 0 || !std::ranges::is_sorted(bounds)) {
    fail<ModelError>("its ngram_counts must be rising places in its pool of {}", tokens.size());
  }
  auto column = columns.begin();
  for (int64_t length = 1; length < std::ssize(bounds); ++length) {
    for (int64_t at = bounds[length - 1]; at < bounds[length]; at += length, ++column) {
      if (at + length > bounds[length] || column == columns.end()) {
        fail<ModelError>("its pool does not hold one whole n-gram for each of its ngram_indexes");
      }
      if (length < options_.least_length || length > options_.most_length) continue;
      add_ngram(std::span(tokens).subspan(at, length), *column);
    }
  }
}

void NgramCounter::add_ngram(std::span<const int64_t> tokens, int64_t column) {
  int64_t state = 0;
  for (const int64_t token : tokens) {
    const auto [edge, is_new] = next_.try_emplace({state, token}, std::ssize(column_of_));
    if (is_new) column_of_.push_back(kNoColumn);
    state = edge->second;
  }
  column_of_[state] = column;
}

void NgramCounter::count_row(std::span<const int64_t> tokens, std::span<float> row) const {
  const int64_t length = std::ssize(tokens);
  const int64_t widest =
      options_.most_length == 1 ? 1 : std::min(options_.most_skipped, length) + 1;
  for (int64_t step = 1; step <= widest; ++step) {
    checkpoint();
    for (int64_t start = 0; start < length; ++start) {
      int64_t state = 0;
      for (int64_t at = start; at < length; at += step) {
        const auto edge = next_.find({state, tokens[at]});
        if (edge == next_.end()) break;
        state = edge->second;
        // A 1-gram is the same for every step.
        if (column_of_[state] != kNoColumn && (at > start || step == 1)) ++row[column_of_[state]];
      }
    }
  }
  for (const auto& [column, weight] : weights_) {
    row[column] = weight * (options_.counts ? row[column] : std::min(row[column], 1.0F));
  }
}

Tensor NgramCounter::operator()(const Tensor& x) const {
  Sizes shape = x.shape();
  const int64_t length = std::exchange(shape.back(), width_);
  Tensor result = from_doubles(DType::kFloat32, std::move(shape), {{0.0}});
  const Sizes tokens = vocabulary_.places_of(x);
  for (int64_t row = 0; row * width_ < result.size(); ++row) {
    count_row(std::span(tokens).subspan(row * length, length),
              result.mutable_values<float>().subspan(row * width_, width_));
  }
  return result;
}

}  // namespace ridgeline::ops
