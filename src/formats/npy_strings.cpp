#include "formats/npy_strings.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/elements.h"
#include "base/fail.h"
#include "base/utf8.h"

namespace ridgeline::npy {
namespace {

// Nothing if a string is not UTF-8.
std::optional<std::vector<std::u32string>> characters_of(std::span<const std::string> texts) {
  std::vector<std::u32string> rows;
  for (std::string_view text : texts) {
    rows.emplace_back();
    while (!text.empty()) {
      const utf8::Character character = utf8::first_of(text);
      if (!character.valid) return std::nullopt;
      rows.back() += character.code;
      text.remove_prefix(character.bytes);
    }
  }
  return rows;
}

template <class Unit, class Rows>
Tensor padded_fields(const Rows& rows, Sizes shape) {
  int64_t width = 1;
  for (const auto& row : rows) width = std::max<int64_t>(width, std::ssize(row));
  shape.push_back(width);
  Tensor fields = from_integers(kDTypeOf<Unit>, std::move(shape), {{0}});
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    std::ranges::copy(rows[i], fields.mutable_values<Unit>().begin() + i * width);
  }
  return fields;
}

}  // namespace

Tensor strings_from_fields(const Tensor& fields) {
  Sizes shape = fields.shape();
  const int64_t width = shape.back();
  shape.pop_back();
  Tensor strings = Tensor::empty(DType::kString, std::move(shape));
  const std::span<std::string> texts = strings.mutable_values<std::string>();
  for (int64_t at = 0; at < fields.size(); ++at) {
    if (fields.dtype() == DType::kUint8) {
      texts[at / width] += static_cast<char>(fields.values<uint8_t>()[at]);
    } else if (const char32_t code = fields.values<uint32_t>()[at]; utf8::is_encodable(code)) {
      utf8::append(code, texts[at / width]);
    } else {
      fail<InputError>("its string {} is not Unicode; save such strings as bytes", at / width);
    }
  }
  for (std::string& text : texts) text.erase(text.find_last_not_of('\0') + 1);
  return strings;
}

Tensor fields_from_strings(const Tensor& strings) {
  const std::span<const std::string> texts = strings.values<std::string>();
  if (std::ranges::any_of(texts, [](const std::string& text) { return text.ends_with('\0'); })) {
    fail<UnsupportedError>("a .npy file cannot hold a string that ends in NUL; run it from Python");
  }
  const auto characters = characters_of(texts);
  return characters ? padded_fields<uint32_t>(*characters, strings.shape())
                    : padded_fields<uint8_t>(texts, strings.shape());
}

}  // namespace ridgeline::npy
