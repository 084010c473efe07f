// Regular expressions in RE2's syntax, matched against whole strings. All ways through the pattern
// advance together, a character at a time, after Thompson: nothing backtracks or recurses, and a
// match takes at most the length of the text times the size of the pattern.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline::ops {

struct Regex {
  struct CharacterSet {
    using Range = std::pair<char32_t, char32_t>;  // Inclusive.

    std::vector<Range> ranges;  // Sorted, and apart.
    bool ignores_case = false;
    bool is_negated = false;
  };

  struct Instruction {
    enum class Kind : uint8_t {
      kTake,  // A character of the set with the index `operand`.
      kJump,  // By `operand` instructions,
      kFork,  // or both that and on to the next.
      kTextStart,
      kTextEnd,
      kLineStart,
      kLineEnd,
      kWordEdge,
      kNoWordEdge,
    };

    Kind kind;
    int operand = 0;
  };

  std::vector<CharacterSet> sets;
  std::vector<Instruction> program;  // The text matches if a way runs off its end.
};

// Throws ModelError for a pattern that is invalid or past a limit, and UnsupportedError for one
// that names a Unicode property.
Regex compile_regex(std::string_view pattern);

// A bool for each string. One that is not UTF-8 matches nothing.
Tensor full_matches(const Regex& regex, const Tensor& strings);

}  // namespace ridgeline::ops
