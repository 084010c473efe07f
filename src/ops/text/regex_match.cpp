// Runs the program of a regular expression.
#include <algorithm>
#include <string>

#include "base/checkpoint.h"
#include "base/utf8.h"
#include "ops/text/letter_case.h"
#include "ops/text/regex.h"

namespace ridgeline::ops {
namespace {

// Stands before and after the text.
constexpr char32_t kNoCharacter = utf8::kLastCode + 1;

bool is_word_character(char32_t code) {
  return code == '_' || (code >= '0' && code <= '9') ||
         ((code | 0x20) >= 'a' && (code | 0x20) <= 'z');
}

bool takes(const Regex::CharacterSet& set, char32_t code) {
  const auto lists = [&](char32_t form) {
    const auto range =
        std::ranges::lower_bound(set.ranges, form, {}, &Regex::CharacterSet::Range::second);
    return range != set.ranges.end() && range->first <= form;
  };
  bool is_listed = lists(code);
  if (!is_listed && set.ignores_case) {
    // By way of the capital, the two forms of a small sigma meet.
    const char32_t upper = in_case(code, LetterCase::kUpper);
    is_listed = lists(upper) || lists(in_case(upper, LetterCase::kLower));
  }
  return is_listed != set.is_negated;
}

class RegexMatcher {
 public:
  explicit RegexMatcher(const Regex& regex) : regex_(regex), seen_(regex.program.size() + 1) {}

  bool matches(std::string_view text) {
    pending_.assign(1, 0);
    char32_t before = kNoCharacter;
    while (!text.empty()) {
      const utf8::Character next = utf8::first_of(text);
      if (!next.valid || pending_.empty()) return false;
      spread(before, next.code);
      for (const int at : waiting_) {
        if (takes(regex_.sets[regex_.program[at].operand], next.code)) pending_.push_back(at + 1);
      }
      before = next.code;
      text.remove_prefix(next.bytes);
    }
    spread(before, kNoCharacter);
    return seen_.back() == round_;
  }

 private:
  using Kind = Regex::Instruction::Kind;

  static bool holds(Kind kind, char32_t before, char32_t after) {
    switch (kind) {
      case Kind::kTextStart:
        return before == kNoCharacter;
      case Kind::kTextEnd:
        return after == kNoCharacter;
      case Kind::kLineStart:
        return before == kNoCharacter || before == '\n';
      case Kind::kLineEnd:
        return after == kNoCharacter || after == '\n';
      default:
        return (is_word_character(before) != is_word_character(after)) == (kind == Kind::kWordEdge);
    }
  }

  // Follows the pending ways, between two characters, until each waits to take one.
  void spread(char32_t before, char32_t after) {
    ++round_;
    waiting_.clear();
    int64_t steps = 0;
    for (; !pending_.empty(); ++steps) {
      const int at = pending_.back();
      pending_.pop_back();
      if (std::exchange(seen_[at], round_) == round_ || at == std::ssize(regex_.program)) continue;
      const auto [kind, operand] = regex_.program[at];
      if (kind == Kind::kTake) {
        waiting_.push_back(at);
      } else if (kind == Kind::kJump || kind == Kind::kFork) {
        pending_.push_back(at + operand);
        if (kind == Kind::kFork) pending_.push_back(at + 1);
      } else if (holds(kind, before, after)) {
        pending_.push_back(at + 1);
      }
    }
    pace_.add(steps);
  }

  const Regex& regex_;
  std::vector<uint64_t> seen_;  // The last round that reached each instruction, and the end.
  uint64_t round_ = 0;
  std::vector<int> pending_;
  std::vector<int> waiting_;
  Pace pace_;
};

}  // namespace

Tensor full_matches(const Regex& regex, const Tensor& strings) {
  Tensor result = Tensor::empty(DType::kBool, strings.shape());
  RegexMatcher matcher(regex);
  std::ranges::transform(strings.values<std::string>(), result.mutable_values<bool>().begin(),
                         [&](const std::string& text) { return matcher.matches(text); });
  return result;
}

}  // namespace ridgeline::ops
