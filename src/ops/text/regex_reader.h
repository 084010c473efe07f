// The smallest parts of a regular expression: characters, escapes and sets of characters.
#pragma once

#include <optional>
#include <string_view>

#include "ops/text/regex.h"

namespace ridgeline::ops {

class RegexReader {
 public:
  explicit RegexReader(std::string_view pattern) : size_(pattern.size()), rest_(pattern) {}

  std::string_view rest() const { return rest_; }
  void skip(size_t bytes) { rest_.remove_prefix(bytes); }

  // Skips the token if it comes next.
  bool take(std::string_view token);

  // The next character as it stands.
  char32_t character();

  // What takes one character: a dot, a set in brackets, an escape, or a plain character.
  Regex::CharacterSet set(bool dot_takes_newline);

  // Throws ModelError, with the place in the pattern.
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  using Ranges = std::vector<Regex::CharacterSet::Range>;

  Regex::CharacterSet brackets();
  bool take_named_set(Ranges& ranges);
  bool take_escaped_set(Ranges& ranges);
  char32_t literal();
  char32_t number(int base, size_t least_digits, size_t most_digits);

  size_t size_;
  std::string_view rest_;
};

}  // namespace ridgeline::ops
