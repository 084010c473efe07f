// Unicode's simple case mappings, one character to one. They ignore the process's locale.
#pragma once

#include <string>
#include <string_view>

namespace ridgeline::ops {

enum class LetterCase : bool { kLower, kUpper };

// Throws UnsupportedError past ASCII, if the system lacks the tables.
char32_t in_case(char32_t code, LetterCase wanted);

// Bytes that are not UTF-8 stay as they are.
std::string in_case(std::string_view text, LetterCase wanted);

}  // namespace ridgeline::ops
