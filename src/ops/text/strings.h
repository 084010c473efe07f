// Operators on the elements of string tensors. A string is any bytes, NUL included; those that are
// not UTF-8 are neither letters nor spaces, and stay as they are.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "ops/text/letter_case.h"
#include "ridgeline/tensor.h"

namespace ridgeline::ops {

// These two broadcast, and throw InputError if the shapes do not.
Tensor concatenate_strings(const Tensor& a, const Tensor& b);
Tensor equal_strings(const Tensor& a, const Tensor& b);

// The pieces along a new last axis, padded with empty strings, and how many each string has. An
// empty delimiter splits at runs of white space. A negative `most_splits` is no limit.
std::vector<Tensor> split_strings(const Tensor& x, std::string_view delimiter, int64_t most_splits);

class StringNormalizer {
 public:
  StringNormalizer(const std::vector<std::string>& stop_words, bool is_case_sensitive,
                   std::optional<LetterCase> result_case);

  // Of the shape [n] or [1, n]. If every element is a stop word, one empty string is left.
  Tensor operator()(const Tensor& x) const;

 private:
  std::string key_of(const std::string& word) const;

  std::unordered_set<std::string> stop_words_;
  bool is_case_sensitive_;
  std::optional<LetterCase> result_case_;
};

// A Cast from or to strings. A float is written with the fewest digits that read back as it. Throws
// InputError for a string that is no number.
Tensor cast_strings(const Tensor& x, DType to);

}  // namespace ridgeline::ops
