// Turns a pattern into a program. Jumps are relative, so a part of it can be moved or repeated.
#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "base/limits.h"
#include "ops/text/letter_case.h"
#include "ops/text/regex_reader.h"

namespace ridgeline::ops {
namespace {

class RegexCompiler {
 public:
  explicit RegexCompiler(std::string_view pattern) : reader_(pattern) {}

  Regex compile() && {
    Code program = alternatives({}, 0);
    if (!reader_.rest().empty()) reader_.refuse("has a ')' too many");
    return {std::move(sets_), std::move(program)};
  }

 private:
  using Kind = Regex::Instruction::Kind;
  using Code = std::vector<Regex::Instruction>;

  static constexpr int kEndless = -1;
  static constexpr int kMostRepeats = 1000;  // As in RE2.

  struct Flags {
    bool ignores_case = false;
    bool by_lines = false;
    bool dot_takes_newline = false;
  };
  struct Repeat {
    int least;
    int most;
  };

  static void append(Code& code, const Code& more) {
    code.insert(code.end(), more.begin(), more.end());
  }

  // Counts instructions before they are made, also those of a part that is repeated 0 times.
  void spend(int64_t instructions) {
    spent_ += instructions;
    if (spent_ > kMaxRegexSize) {
      fail<ModelError>("its pattern is past the limit of {} instructions; shorten it",
                       kMaxRegexSize);
    }
  }

  Code single(Kind kind, int operand = 0) {
    spend(1);
    return {{kind, operand}};
  }

  Code taking(Regex::CharacterSet set, const Flags& flags) {
    set.ignores_case = flags.ignores_case;
    // A letter with a third form, such as the final sigma, is listed in its usual one.
    if (set.ignores_case && set.ranges.size() == 1 && set.ranges[0].first == set.ranges[0].second) {
      const char32_t upper = in_case(set.ranges[0].first, LetterCase::kUpper);
      set.ranges[0].first = set.ranges[0].second = in_case(upper, LetterCase::kLower);
    }
    sets_.push_back(std::move(set));
    return single(Kind::kTake, static_cast<int>(sets_.size()) - 1);
  }

  // Up to the end of the group. Flags that it sets last as long.
  Code alternatives(Flags flags, int depth) {
    Code code;
    std::vector<int> exits;
    for (Code branch = series(flags, depth);; branch = series(flags, depth)) {
      const bool is_last = !reader_.take("|");
      if (!is_last) append(code, single(Kind::kFork, static_cast<int>(branch.size()) + 2));
      append(code, branch);
      if (is_last) break;
      exits.push_back(static_cast<int>(code.size()));
      append(code, single(Kind::kJump));
    }
    for (const int exit : exits) code[exit].operand = static_cast<int>(code.size()) - exit;
    return code;
  }

  Code series(Flags& flags, int depth) {
    Code code;
    std::optional<Code> last;  // What a repeat would apply to.
    const auto follow_with = [&](std::optional<Code> next) {
      if (last) append(code, *last);
      last = std::move(next);
    };
    while (!reader_.rest().empty() && reader_.rest()[0] != '|' && reader_.rest()[0] != ')') {
      if (const std::optional<Repeat> count = repeat()) {
        if (!last) reader_.refuse("repeats nothing, or another repeat");
        reader_.take("?");  // To a full match it is all one which way is preferred.
        last = repeated(*last, *count);
        follow_with(std::nullopt);
      } else if (reader_.take("\\Q")) {
        while (!reader_.rest().empty() && !reader_.take("\\E")) {
          const char32_t plain = reader_.character();
          follow_with(taking({{{plain, plain}}}, flags));
        }
      } else {
        follow_with(reader_.take("(") ? group(flags, depth + 1) : atom(flags));
      }
    }
    follow_with(std::nullopt);
    return code;
  }

  Code atom(const Flags& flags) {
    if (reader_.take("^")) return single(flags.by_lines ? Kind::kLineStart : Kind::kTextStart);
    if (reader_.take("$")) return single(flags.by_lines ? Kind::kLineEnd : Kind::kTextEnd);
    if (reader_.take("\\A")) return single(Kind::kTextStart);
    if (reader_.take("\\z")) return single(Kind::kTextEnd);
    if (reader_.take("\\b")) return single(Kind::kWordEdge);
    if (reader_.take("\\B")) return single(Kind::kNoWordEdge);
    return taking(reader_.set(flags.dot_takes_newline), flags);
  }

  void read_flags(Flags& flags) {
    for (bool is_on = true;;) {
      if (reader_.take("i")) {
        flags.ignores_case = is_on;
      } else if (reader_.take("m")) {
        flags.by_lines = is_on;
      } else if (reader_.take("s")) {
        flags.dot_takes_newline = is_on;
      } else if (is_on && reader_.take("-")) {
        is_on = false;
      } else if (!reader_.take("U")) {
        return;
      }
    }
  }

  // After its '('. Nothing if it only sets flags.
  std::optional<Code> group(Flags& outer, int depth) {
    if (depth > kMaxRegexNesting) {
      fail<ModelError>("its pattern nests groups past the limit of {}; flatten it",
                       kMaxRegexNesting);
    }
    Flags flags = outer;
    const bool looks_behind =
        reader_.rest().starts_with("?<=") || reader_.rest().starts_with("?<!");
    if (!looks_behind && (reader_.take("?P<") || reader_.take("?<"))) {
      while (!reader_.take(">")) reader_.character();
    } else if (reader_.take("?")) {
      read_flags(flags);
      if (reader_.take(")")) {
        outer = flags;
        return std::nullopt;
      }
      if (!reader_.take(":")) reader_.refuse("has a look-around or an unknown flag");
    }
    Code code = alternatives(flags, depth);
    if (!reader_.take(")")) reader_.refuse("lacks a ')'");
    return code;
  }

  // Braces that hold anything but counts are plain characters.
  std::optional<Repeat> repeat() {
    if (reader_.take("*")) return Repeat{0, kEndless};
    if (reader_.take("+")) return Repeat{1, kEndless};
    if (reader_.take("?")) return Repeat{0, 1};
    RegexReader ahead = reader_;
    const auto count = [&]() -> std::optional<int> {
      const std::string_view rest = ahead.rest();
      unsigned number = kMostRepeats + 1;  // Which stays if it overflows.
      const char* end = std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr;
      const auto digits = end - rest.data();
      // To RE2, a number with a leading zero is no count.
      if (digits == 0 || (digits > 1 && rest[0] == '0')) return std::nullopt;
      ahead.skip(digits);
      return static_cast<int>(std::min<unsigned>(number, kMostRepeats + 1));
    };
    const std::optional<int> least = ahead.take("{") ? count() : std::nullopt;
    if (!least) return std::nullopt;
    const int most = ahead.take(",") ? count().value_or(kEndless) : *least;
    if (!ahead.take("}")) return std::nullopt;
    if (std::max(*least, most) > kMostRepeats || (most != kEndless && most < *least)) {
      reader_.refuse(fmt::format("has counts that fall, or pass {},", kMostRepeats));
    }
    reader_ = ahead;
    return Repeat{*least, most};
  }

  Code repeated(const Code& part, Repeat count) {
    const int size = static_cast<int>(part.size());
    const int copies = std::max({count.least, count.most, 1});
    spend(int64_t{size} * (copies - 1));
    Code code;
    if (size == 0) return code;
    for (int i = 0; i < count.least; ++i) append(code, part);
    // Whichever optional copy is left out, so are those after it.
    for (int left = count.most - count.least; left > 0; --left) {
      append(code, single(Kind::kFork, left * (size + 1)));
      append(code, part);
    }
    if (count.most != kEndless) return code;
    if (count.least == 0) {
      code = single(Kind::kFork, size + 2);
      append(code, part);
    }
    append(code, single(Kind::kFork, -size));
    return code;
  }

  RegexReader reader_;
  std::vector<Regex::CharacterSet> sets_;
  int64_t spent_ = 0;
};

}  // namespace

Regex compile_regex(std::string_view pattern) { return RegexCompiler(pattern).compile(); }

}  // namespace ridgeline::ops
