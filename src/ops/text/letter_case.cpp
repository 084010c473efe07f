#include "ops/text/letter_case.h"

#include <locale>
#include <stdexcept>

#include "base/fail.h"
#include "base/utf8.h"

namespace ridgeline::ops {
namespace {

const std::ctype<wchar_t>& unicode_letters() {
  try {
    static const std::locale locale("C.UTF-8");
    return std::use_facet<std::ctype<wchar_t>>(locale);
  } catch (const std::runtime_error&) {
    fail<UnsupportedError>("the case of letters past ASCII needs the locale C.UTF-8; install it");
  }
}

}  // namespace

char32_t in_case(char32_t code, LetterCase wanted) {
  const bool upper = wanted == LetterCase::kUpper;
  if (code < 0x80) {
    const char32_t first = upper ? U'a' : U'A';
    return code >= first && code < first + 26 ? code ^ 0x20 : code;
  }
  const auto wide = static_cast<wchar_t>(code);
  return static_cast<char32_t>(upper ? unicode_letters().toupper(wide)
                                     : unicode_letters().tolower(wide));
}

std::string in_case(std::string_view text, LetterCase wanted) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const utf8::Character character = utf8::first_of(text);
    if (character.valid) {
      utf8::append(in_case(character.code, wanted), result);
    } else {
      result += text[0];
    }
    text.remove_prefix(character.bytes);
  }
  return result;
}

}  // namespace ridgeline::ops
