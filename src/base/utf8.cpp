#include "base/utf8.h"

#include <bit>

namespace ridgeline::utf8 {
namespace {

size_t encoded_bytes(char32_t code) {
  return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

}  // namespace

bool is_encodable(char32_t code) { return code <= kLastCode && (code < 0xd800 || code > 0xdfff); }

Character first_of(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead};
  const Character invalid{.code = lead, .valid = false};
  const size_t bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return invalid;
  char32_t code = lead & (0x7f >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return invalid;
    code = code << 6 | (next & 0x3f);
  }
  return encoded_bytes(code) == bytes && is_encodable(code) ? Character{code, bytes} : invalid;
}

void append(char32_t code, std::string& text) {
  const size_t bytes = encoded_bytes(code);
  const unsigned marker = bytes == 1 ? 0 : 0xff00U >> bytes;
  text += static_cast<char>(marker | code >> 6 * (bytes - 1));
  for (size_t left = bytes - 1; left > 0; --left) {
    text += static_cast<char>(0x80 | (code >> 6 * (left - 1) & 0x3f));
  }
}

}  // namespace ridgeline::utf8
