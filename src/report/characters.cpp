#include "report/characters.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/utf8.h"

namespace ridgeline {
namespace {

using Range = std::pair<char32_t, char32_t>;

// Controls, line and paragraph separators, and the overrides and isolates of direction.
constexpr auto kEscaped =
    std::to_array<Range>({{0, 0x1f}, {0x7f, 0x9f}, {0x2028, 0x202e}, {0x2066, 0x2069}});

// The East Asian blocks and emoji. wcwidth() would depend on the process's locale.
constexpr auto kWide = std::to_array<Range>({{0x1100, 0x115f},
                                             {0x2e80, 0xa4cf},
                                             {0xac00, 0xd7a3},
                                             {0xf900, 0xfaff},
                                             {0xff00, 0xff60},
                                             {0x1f300, 0x1faff},
                                             {0x20000, 0x3fffd}});

bool is_in(std::span<const Range> ranges, char32_t code) {
  return std::ranges::any_of(ranges, [&](Range r) { return r.first <= code && code <= r.second; });
}

size_t columns_of(const utf8::Character& character) { return is_in(kWide, character.code) ? 2 : 1; }

// The bytes of the longest start of the text that takes at most `width` columns.
size_t bytes_within(std::string_view text, size_t width) {
  size_t end = 0;
  while (end < text.size()) {
    const utf8::Character next = utf8::first_of(text.substr(end));
    if (columns_of(next) > width) break;
    width -= columns_of(next);
    end += next.bytes;
  }
  return end;
}

}  // namespace

std::string printable(std::string_view text, bool keep_newlines) {
  std::string result;
  while (!text.empty()) {
    const utf8::Character next = utf8::first_of(text);
    if (next.valid && (!is_in(kEscaped, next.code) || (next.code == '\n' && keep_newlines))) {
      result += text.substr(0, next.bytes);
    } else if (next.bytes == 1) {
      result += fmt::format("\\x{:02x}", static_cast<uint32_t>(next.code));
    } else {
      result += fmt::format("\\u{:04x}", static_cast<uint32_t>(next.code));
    }
    text.remove_prefix(next.bytes);
  }
  return result;
}

size_t width_of(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) {
    const utf8::Character next = utf8::first_of(text);
    width += columns_of(next);
    text.remove_prefix(next.bytes);
  }
  return width;
}

std::string elide(std::string_view text, size_t width) {
  const size_t whole = width_of(text);
  if (whole <= width) return std::string(text);
  const size_t kept = std::max<size_t>(width, 3) - 3;
  // A name's end says more than its start, so it gets two thirds.
  const size_t tail = kept - kept / 3;
  std::string_view end = text.substr(bytes_within(text, whole - tail));
  if (width_of(end) > tail) end.remove_prefix(utf8::first_of(end).bytes);
  return fmt::format("{}...{}", text.substr(0, bytes_within(text, kept / 3)), end);
}

std::vector<std::string> wrap(std::string_view text, size_t width, size_t max_lines) {
  std::vector<std::string> lines;
  while (lines.size() + 1 < max_lines) {
    const size_t room = bytes_within(text, width);
    if (room == text.size()) break;
    size_t space = text.rfind(' ', room);
    // A figure keeps its unit.
    if (space > 0 && space <= room && text[space - 1] >= '0' && text[space - 1] <= '9') {
      const size_t before = text.rfind(' ', space - 1);
      if (before != std::string_view::npos) space = before;
    }
    const bool at_space = space != std::string_view::npos && space > 0;
    lines.emplace_back(text.substr(0, at_space ? space : room));
    text.remove_prefix(at_space ? space + 1 : room);
  }
  lines.push_back(elide(text, width));
  return lines;
}

}  // namespace ridgeline
