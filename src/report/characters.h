// Text from a model's file, made safe to show and cut to a terminal's width.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

// Escapes control characters, marks that reorder text, and bytes that are not UTF-8, so that a name
// from a file can neither break a line nor steer the terminal.
std::string printable(std::string_view text, bool keep_newlines = false);

// The rest take printable text.

// The columns that it takes in a terminal.
size_t width_of(std::string_view text);

// With "..." in place of its middle, if it is wider than `width`.
std::string elide(std::string_view text, size_t width);

// Broken at spaces. What `max_lines` cannot hold is elided from the last one.
std::vector<std::string> wrap(std::string_view text, size_t width, size_t max_lines);

}  // namespace ridgeline
