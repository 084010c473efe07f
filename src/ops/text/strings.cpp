#include "ops/text/strings.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "base/view.h"

namespace ridgeline::ops {
namespace {

Sizes common_shape(const Tensor& a, const Tensor& b) {
  Sizes shape(std::max(a.rank(), b.rank()), 1);
  for (const Tensor* operand : {&a, &b}) {
    auto size = shape.rbegin();
    for (int axis = operand->rank() - 1; axis >= 0; --axis, ++size) {
      const int64_t own = operand->shape()[axis];
      if (*size == 1) *size = own;
      if (own == 1 || own == *size) continue;
      fail<InputError>("the shapes {} and {} do not broadcast; make each axis equal or 1",
                       format_sizes(a.shape()), format_sizes(b.shape()));
    }
  }
  return shape;
}

template <class Result, class Function>
Tensor pairwise(const Tensor& a, const Tensor& b, Function function) {
  Tensor result = Tensor::empty(kDTypeOf<Result>, common_shape(a, b));
  const LoopNest nest =
      LoopNest::merged(result.shape(), std::array{View::of(a).broadcast_strides(result.rank()),
                                                  View::of(b).broadcast_strides(result.rank())});
  const std::span<const std::string> left = a.values<std::string>();
  const std::span<const std::string> right = b.values<std::string>();
  const std::span<Result> out = result.mutable_values<Result>();
  for (int64_t i = 0; i < result.size(); ++i) {
    out[i] = function(left[nest.offset(0, i)], right[nest.offset(1, i)]);
  }
  return result;
}

// As in Python, which ONNX's reference uses.
bool is_white_space(const utf8::Character& character) {
  constexpr std::u32string_view kOthers = U"\x85\xa0\x1680\x2028\x2029\x202f\x205f\x3000";
  const char32_t code = character.code;
  return character.valid &&
         ((code >= '\t' && code <= '\r') || (code >= 0x1c && code <= ' ') ||
          (code >= 0x2000 && code <= 0x200a) || kOthers.find(code) != std::u32string_view::npos);
}

using Pieces = std::vector<std::string_view>;

Pieces split_at_spaces(std::string_view text, uint64_t most_splits) {
  Pieces pieces;
  bool in_word = false;
  for (size_t at = 0, start = 0; at < text.size();) {
    const utf8::Character character = utf8::first_of(text.substr(at));
    const bool is_word = !is_white_space(character);
    if (is_word && !in_word && pieces.size() <= most_splits) {
      pieces.emplace_back();
      start = at;
    }
    at += character.bytes;
    if (is_word) pieces.back() = text.substr(start, at - start);
    in_word = is_word;
  }
  return pieces;
}

Pieces split_at(std::string_view text, std::string_view delimiter, uint64_t most_splits) {
  Pieces pieces;
  for (size_t end = text.find(delimiter);
       end != std::string_view::npos && pieces.size() < most_splits; end = text.find(delimiter)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + delimiter.size());
  }
  pieces.push_back(text);
  return pieces;
}

}  // namespace

Tensor concatenate_strings(const Tensor& a, const Tensor& b) {
  return pairwise<std::string>(a, b, std::plus());
}

Tensor equal_strings(const Tensor& a, const Tensor& b) {
  return pairwise<bool>(a, b, std::equal_to());
}

std::vector<Tensor> split_strings(const Tensor& x, std::string_view delimiter,
                                  int64_t most_splits) {
  const uint64_t most = most_splits < 0 ? UINT64_MAX : most_splits;
  std::vector<Pieces> rows;
  Sizes counts;
  for (const std::string& text : x.values<std::string>()) {
    rows.push_back(delimiter.empty() ? split_at_spaces(text, most)
                                     : split_at(text, delimiter, most));
    counts.push_back(std::ssize(rows.back()));
  }
  Sizes shape = x.shape();
  const int64_t width = shape.emplace_back(counts.empty() ? 0 : std::ranges::max(counts));
  const Tensor result = Tensor::empty(DType::kString, std::move(shape));
  for (int64_t row = 0; row < x.size(); ++row) {
    std::ranges::copy(rows[row], result.mutable_values<std::string>().begin() + row * width);
  }
  return {result, Tensor::of(x.shape(), counts)};
}

StringNormalizer::StringNormalizer(const std::vector<std::string>& stop_words,
                                   bool is_case_sensitive, std::optional<LetterCase> result_case)
    : is_case_sensitive_(is_case_sensitive), result_case_(result_case) {
  for (const std::string& word : stop_words) stop_words_.insert(key_of(word));
}

std::string StringNormalizer::key_of(const std::string& word) const {
  return is_case_sensitive_ ? word : in_case(word, LetterCase::kLower);
}

Tensor StringNormalizer::operator()(const Tensor& x) const {
  if (x.rank() == 0 || x.size() != x.shape().back()) {
    fail<InputError>("its input has the shape {}, but must be [n] or [1, n]; pass one row",
                     format_sizes(x.shape()));
  }
  std::vector<std::string> kept;
  for (const std::string& word : x.values<std::string>()) {
    if (!stop_words_.empty() && stop_words_.contains(key_of(word))) continue;
    kept.push_back(result_case_ ? in_case(word, *result_case_) : word);
  }
  if (kept.empty()) kept.emplace_back();
  Sizes shape(x.rank(), 1);
  shape.back() = std::ssize(kept);
  return Tensor::of(std::move(shape), kept);
}

}  // namespace ridgeline::ops
