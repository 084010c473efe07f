#include "formats/hf/module_set.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <regex>

namespace ridgeline::hf {
namespace {

using Pattern = std::function<bool(const std::string&)>;

// As Python's re.match: anchored at the start only.
Pattern regular_expression(const std::string& text, const Field& field) {
  try {
    // The default matcher backtracks, and takes years over a pattern such as (.*)*x.
    const std::regex pattern(text, std::regex::ECMAScript | std::regex_constants::__polynomial);
    return [pattern](const std::string& name) {
      return std::regex_search(name, pattern, std::regex_constants::match_continuous);
    };
  } catch (const std::regex_error& error) {
    field.refuse(fmt::format("has the pattern '{}', which cannot be read: {}", abridged(text),
                             error.what()));
  }
}

// ModelOpt writes a module as "*.gate" or as "*.gate.*". Both take in what lies within it.
Pattern glob(const std::string& text) {
  // Most names differ within a glob's literal start, which is much quicker to compare.
  const size_t literal = text.find_last_of('.', text.find_first_of("*?[\\"));
  const std::string start = text.substr(0, literal == std::string::npos ? 0 : literal);
  return [text, start, within = text + ".*"](const std::string& name) {
    if (!name.starts_with(start)) return false;
    const std::string dotted = name + ".";
    return fnmatch(text.c_str(), dotted.c_str(), 0) == 0 ||
           fnmatch(within.c_str(), dotted.c_str(), 0) == 0;
  };
}

}  // namespace

void ModuleSet::add(const std::string& entry, const Field& field) {
  const size_t experts = entry.find("experts");
  numbers_experts_ =
      numbers_experts_ || (experts != std::string::npos &&
                           entry.find_first_of("0123456789", experts) != std::string::npos);
  const bool is_regular = entry.starts_with("re:");
  if (!is_regular && entry.find_first_of("*?[") == std::string::npos) {
    names_.insert(entry);
    return;
  }
  if (patterns_.size() == kMaxPatterns || entry.size() > kMaxPatternLength) {
    field.refuse(
        fmt::format("is past the limit of {} patterns of {} characters; list names instead",
                    kMaxPatterns, kMaxPatternLength));
  }
  patterns_.push_back(is_regular ? regular_expression(entry.substr(3), field) : glob(entry));
}

void ModuleSet::add_all(const Field& list) {
  for (const Field& item : list.items()) add(item.text(), item);
}

ModuleSet::Match ModuleSet::match(const std::string& name, bool is_embedding) const {
  if (names_.contains(name)) return Match::kName;
  const std::string_view whole = name;
  for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
    if (names_.contains(whole.substr(0, dot)) || names_.contains(whole.substr(dot + 1))) {
      return Match::kPattern;
    }
  }
  if (std::ranges::any_of(patterns_, [&](const Pattern& pattern) { return pattern(name); })) {
    return Match::kPattern;
  }
  return names_.contains(is_embedding ? "Embedding" : "Linear") ? Match::kType : Match::kNone;
}

}  // namespace ridgeline::hf
