#include "base/names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace ridgeline {
namespace {

constexpr size_t kMaxListed = 20;
constexpr size_t kMaxCompared = 256;  // The distance takes quadratic time.

bool same_letter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

}  // namespace

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replace = diagonal + (same_letter(letter, b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

const std::string* nearest_name(std::string_view name, const std::vector<std::string>& known) {
  const std::string* nearest = nullptr;
  size_t least = kMaxCompared;
  for (const std::string& candidate : known) {
    const size_t length = std::max(name.size(), candidate.size());
    if (length > kMaxCompared) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < least && 2 * distance <= length) {
      nearest = &candidate;
      least = distance;
    }
  }
  return nearest;
}

std::string quote_names(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMaxListed); ++i) {
    text += fmt::format("{}'{}'", i == 0 ? "" : ", ", names[i]);
  }
  if (names.size() > kMaxListed) text += fmt::format(" and {} more", names.size() - kMaxListed);
  return text;
}

std::string unknown_name_message(std::string_view kind, std::string_view name,
                                 const std::vector<std::string>& known) {
  const std::string problem = fmt::format("there is no {} '{}'", kind, name);
  if (known.empty()) return fmt::format("{}; there are no {}s at all", problem, kind);
  const std::string* nearest = nearest_name(name, known);
  const std::string hint = nearest != nullptr ? fmt::format("; did you mean '{}'?", *nearest) : ".";
  return fmt::format("{}{} The {}s are {}", problem, hint, kind, quote_names(known));
}

}  // namespace ridgeline
