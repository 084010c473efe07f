// Numbers as strings and back, whatever the process's locale.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/elements.h"
#include "ops/text/strings.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

std::string float_text(double number, DType dtype) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "INF" : "-INF";
  return dtype == DType::kFloat64 ? fmt::format("{}", number)
                                  : fmt::format("{}", static_cast<float>(number));
}

Tensor numbers_to_strings(const Tensor& x) {
  Tensor result = Tensor::empty(DType::kString, x.shape());
  const auto out = result.mutable_values<std::string>().begin();
  if (is_float(x.dtype())) {
    std::ranges::transform(to_doubles(x), out, [&](double v) { return float_text(v, x.dtype()); });
  } else {
    std::ranges::transform(to_integers(x), out, [&](int64_t v) {
      return x.dtype() == DType::kUint64 ? std::to_string(static_cast<uint64_t>(v))
                                         : std::to_string(v);
    });
  }
  return result;
}

// Without spaces around it and a plus sign, which from_chars does not take.
std::string_view bare_number(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

template <class T>
bool parse_whole(std::string_view text, T& number) {
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  return error == std::errc() && end == last;
}

// Integers are read as such, since a double cannot hold all of them. Returns whether it is a
// number.
bool parse_element(std::string_view text, DType to, std::byte* out) {
  int64_t whole = 0;
  uint64_t large = 0;
  double real = 0;
  if (is_integer(to) && parse_whole(text, whole)) {
    convert(DType::kInt64, &whole, to, out, 1);
  } else if (is_integer(to) && parse_whole(text, large)) {
    convert(DType::kUint64, &large, to, out, 1);
  } else if (parse_whole(text, real)) {
    convert(DType::kFloat64, &real, to, out, 1);
  } else {
    return false;
  }
  return true;
}

Tensor strings_to_numbers(const Tensor& x, DType to) {
  constexpr size_t kShown = 40;
  Tensor result = Tensor::empty(to, x.shape());
  auto* out = static_cast<std::byte*>(result.mutable_data());
  const std::span<const std::string> texts = x.values<std::string>();
  for (size_t i = 0; i < texts.size(); ++i) {
    if (parse_element(bare_number(texts[i]), to, out + i * dtype_size(to))) continue;
    std::string shown = texts[i].substr(0, kShown);
    std::ranges::replace(shown, '\0', ' ');
    fail<InputError>("element {}, '{}{}', is no number in range; pass ones such as '3' or '1e-5'",
                     i, shown, texts[i].size() > kShown ? "..." : "");
  }
  return result;
}

}  // namespace

Tensor cast_strings(const Tensor& x, DType to) {
  if (x.dtype() == to) return x;
  if (to == DType::kString) return numbers_to_strings(x);
  if (!is_narrow(to)) return strings_to_numbers(x, to);
  return from_doubles(to, x.shape(), to_doubles(strings_to_numbers(x, DType::kFloat64)));
}

}  // namespace ridgeline::ops
