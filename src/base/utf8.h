// UTF-8, one character at a time. Text need not be valid: a stray byte is a character of its own.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ridgeline::utf8 {

inline constexpr char32_t kLastCode = 0x10ffff;

struct Character {
  char32_t code = 0;  // The byte itself, if it is not valid.
  size_t bytes = 1;
  bool valid = true;
};

// The text must not be empty.
Character first_of(std::string_view text);

// Whether UTF-8 can hold it: it is in range, and no surrogate.
bool is_encodable(char32_t code);

void append(char32_t code, std::string& text);

}  // namespace ridgeline::utf8
