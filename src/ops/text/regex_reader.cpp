#include "ops/text/regex_reader.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/fail.h"
#include "base/utf8.h"

namespace ridgeline::ops {
namespace {

using CodeRanges = std::vector<Regex::CharacterSet::Range>;

// The first and the last character of each of a set's ranges, in order. All are ASCII, as in RE2.
struct NamedSet {
  std::string_view name;
  std::string_view bounds;
};

constexpr auto kBracketedSets = std::to_array<NamedSet>({
    {"alnum", "09AZaz"},
    {"alpha", "AZaz"},
    {"ascii", {"\0\x7f", 2}},
    {"blank", "\t\t  "},
    {"cntrl", {"\0\x1f\x7f\x7f", 4}},
    {"digit", "09"},
    {"graph", "!~"},
    {"lower", "az"},
    {"print", " ~"},
    {"punct", "!/:@[`{~"},
    {"space", "\t\r  "},
    {"upper", "AZ"},
    {"word", "09AZ__az"},
    {"xdigit", "09AFaf"},
});

// The small letter names the set, and the capital all else.
constexpr auto kEscapedSets =
    std::to_array<NamedSet>({{"dD", "09"}, {"sS", "\t\n\f\r  "}, {"wW", "09AZ__az"}});

void add_set(const NamedSet& set, bool is_negated, CodeRanges& ranges) {
  char32_t gap = 0;
  for (size_t i = 0; i < set.bounds.size(); i += 2) {
    const char32_t first = static_cast<unsigned char>(set.bounds[i]);
    const char32_t last = static_cast<unsigned char>(set.bounds[i + 1]);
    if (!is_negated) ranges.emplace_back(first, last);
    if (is_negated && first > gap) ranges.emplace_back(gap, first - 1);
    gap = last + 1;
  }
  if (is_negated) ranges.emplace_back(gap, utf8::kLastCode);
}

CodeRanges sorted_apart(CodeRanges ranges) {
  std::ranges::sort(ranges);
  CodeRanges apart;
  for (const auto& [first, last] : ranges) {
    if (apart.empty() || first > apart.back().second) apart.emplace_back(first, last);
    apart.back().second = std::max(apart.back().second, last);
  }
  return apart;
}

}  // namespace

void RegexReader::refuse(std::string_view cause) const {
  fail<ModelError>("its pattern {} at byte {}; write it in the syntax of RE2", cause,
                   size_ - rest_.size());
}

bool RegexReader::take(std::string_view token) {
  if (!rest_.starts_with(token)) return false;
  skip(token.size());
  return true;
}

char32_t RegexReader::character() {
  if (rest_.empty()) refuse("ends too soon");
  const utf8::Character next = utf8::first_of(rest_);
  if (!next.valid) refuse("is not UTF-8");
  skip(next.bytes);
  return next.code;
}

char32_t RegexReader::number(int base, size_t least_digits, size_t most_digits) {
  const std::string_view digits = rest_.substr(0, most_digits);
  uint32_t code = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), code, base);
  const auto count = static_cast<size_t>(end - digits.data());
  if (error != std::errc() || count < least_digits || code > utf8::kLastCode) {
    refuse("has a back-reference or a malformed character code");
  }
  skip(count);
  return code;
}

char32_t RegexReader::literal() {
  if (!take("\\")) return character();
  if (take("x{")) {
    const char32_t code = number(16, 1, std::string_view::npos);
    if (!take("}")) refuse("lacks a '}'");
    return code;
  }
  if (take("x")) return number(16, 2, 2);
  // One digit alone would be a back-reference.
  if (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9') {
    return number(8, rest_[0] == '0' ? 1 : 2, 3);
  }
  const char32_t code = character();
  if (const size_t at = std::u32string_view(U"afnrtv").find(code); at != std::string_view::npos) {
    return U"\a\f\n\r\t\v"[at];
  }
  if (code == 'p' || code == 'P' || code == 'C') {
    fail<UnsupportedError>(
        "its pattern uses \\{}, which is not supported; list the characters in brackets instead",
        static_cast<char>(code));
  }
  if (code >= 0x80 || ((code | 0x20) >= 'a' && (code | 0x20) <= 'z'))
    refuse("has an unknown escape");
  return code;
}

bool RegexReader::take_escaped_set(Ranges& ranges) {
  if (rest_.size() < 2 || rest_[0] != '\\') return false;
  for (const NamedSet& set : kEscapedSets) {
    const size_t at = set.name.find(rest_[1]);
    if (at == std::string_view::npos) continue;
    add_set(set, at == 1, ranges);
    skip(2);
    return true;
  }
  return false;
}

bool RegexReader::take_named_set(Ranges& ranges) {
  constexpr size_t kLongest = std::string_view("[:^xdigit:]").size();
  const size_t end = rest_.starts_with("[:") ? rest_.substr(0, kLongest).find(":]", 2) : 0;
  if (end == 0 || end == std::string_view::npos) return false;
  const bool is_negated = rest_[2] == '^';
  const std::string_view name = rest_.substr(0, end).substr(is_negated ? 3 : 2);
  const auto* set = std::ranges::find(kBracketedSets, name, &NamedSet::name);
  if (set == kBracketedSets.end()) refuse("names an unknown set of characters");
  add_set(*set, is_negated, ranges);
  skip(end + 2);
  return true;
}

Regex::CharacterSet RegexReader::brackets() {
  const bool is_negated = take("^");
  Ranges ranges;
  do {  // A ']' that comes first is itself.
    if (rest_.empty()) refuse("lacks a ']'");
    if (take_named_set(ranges) || take_escaped_set(ranges)) continue;
    const char32_t first = literal();
    const char32_t last = !rest_.starts_with("-]") && take("-") ? literal() : first;
    if (last < first) refuse("has a range that runs backwards");
    ranges.emplace_back(first, last);
  } while (!take("]"));
  return {.ranges = sorted_apart(std::move(ranges)), .is_negated = is_negated};
}

Regex::CharacterSet RegexReader::set(bool dot_takes_newline) {
  if (take("[")) return brackets();
  Ranges ranges;
  if (take(".")) {
    if (!dot_takes_newline) ranges.emplace_back('\n', '\n');
    return {.ranges = std::move(ranges), .is_negated = true};
  }
  if (!take_escaped_set(ranges)) {
    const char32_t code = literal();
    ranges.emplace_back(code, code);
  }
  return {std::move(ranges)};
}

}  // namespace ridgeline::ops
