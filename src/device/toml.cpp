// The one file that compiles toml++.
#include "device/toml.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/names.h"

// The parser asserts things about its input that it goes on to check, and without assertions it
// lets the compiler assume them.
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES ridgeline::kMaxTomlNesting
#include <toml++/toml.h>

namespace ridgeline {
namespace {

// Each dot of a key is a level of tables, which the parser would follow and free by recursion.
constexpr int kMaxDotsInLine = 256;

void check_size(std::string_view text, const std::string& file) {
  if (std::ssize(text) > kMaxTomlBytes) {
    fail<InputError>("{}: it has {} bytes, and a device file may have {}; check the path", file,
                     text.size(), kMaxTomlBytes);
  }
  int line = 1;
  int dots = 0;
  for (const char letter : text) {
    if (letter == '\n') {
      ++line;
      dots = 0;
    } else if (letter == '.' && ++dots > kMaxDotsInLine) {
      fail<InputError>("{}:{}: a line may hold {} dots; break it up", file, line, kMaxDotsInLine);
    }
  }
}

}  // namespace

struct TomlConverter {
  using Kind = TomlValue::Kind;

  static void add(TomlValue& parent, const toml::node& node, std::string_view key,
                  std::string path) {
    TomlValue& child = parent.children_.emplace_back();
    child.file_ = parent.file_;
    child.line_ = node.source().begin.line;
    child.key_ = key;
    child.path_ = std::move(path);
    fill(child, node);
  }

  static void fill(TomlValue& value, const toml::node& node) {
    if (const toml::table* table = node.as_table()) {
      const std::string prefix = value.path_.empty() ? "" : value.path_ + ".";
      if (std::ranges::count(prefix, '.') > kMaxTomlNesting) {
        value.refuse(fmt::format("tables may nest {} deep", kMaxTomlNesting));
      }
      for (const auto& [key, entry] : *table) add(value, entry, key, prefix + std::string(key));
      std::ranges::stable_sort(value.children_, {}, &TomlValue::line_);
    } else if (const toml::array* array = node.as_array()) {
      value.kind_ = Kind::kArray;
      for (const toml::node& element : *array) {
        add(value, element, "", fmt::format("{}[{}]", value.path_, value.children_.size()));
      }
    } else if (const auto* text = node.as_string()) {
      value.kind_ = Kind::kText;
      value.text_ = text->get();
    } else if (const auto* boolean = node.as_boolean()) {
      value.kind_ = Kind::kBoolean;
      value.number_ = boolean->get() ? 1 : 0;
    } else if (const auto* integer = node.as_integer()) {
      value.kind_ = Kind::kInteger;
      value.number_ = static_cast<double>(integer->get());
    } else if (const auto* real = node.as_floating_point()) {
      value.kind_ = Kind::kReal;
      value.number_ = real->get();
    } else {
      value.kind_ = Kind::kDate;
    }
  }
};

TomlValue TomlValue::parse(std::string_view text, const std::string& file) {
  check_size(text, file);
  TomlValue root;
  root.file_ = std::make_shared<std::string>(file);
  try {
    TomlConverter::fill(root, toml::parse(text));
  } catch (const toml::parse_error& error) {
    fail<InputError>("{}:{}:{}: not valid TOML in UTF-8: {}", file, error.source().begin.line,
                     error.source().begin.column, error.description());
  }
  return root;
}

void TomlValue::refuse(std::string_view cause) const {
  if (path_.empty()) fail<InputError>("{}: {}", *file_, cause);
  fail<InputError>("{}:{}: '{}': {}", *file_, line_, path_, cause);
}

void TomlValue::expect(Kind kind) const {
  constexpr std::array kNames{"a table",        "an array", "a string", "true or false",
                              "a whole number", "a number", "a date"};
  if (kind_ == kind || (kind == Kind::kReal && kind_ == Kind::kInteger)) return;
  const std::string found =
      kind_ == Kind::kReal ? fmt::format("{:#}", number_) : kNames[static_cast<size_t>(kind_)];
  refuse(fmt::format("it must be {}, not {}", kNames[static_cast<size_t>(kind)], found));
}

const std::string& TomlValue::text() const {
  expect(Kind::kText);
  return text_;
}

bool TomlValue::boolean() const {
  expect(Kind::kBoolean);
  return number_ != 0;
}

double TomlValue::number(double least, double most) const {
  expect(Kind::kReal);
  if (!std::isfinite(number_)) refuse(fmt::format("it must be finite, not {}", number_));
  if (number_ < least || number_ > most) {
    refuse(fmt::format("{} is {}; it must be from {} to {}", number_,
                       number_ < 0 && least >= 0 ? "negative" : "out of range", least, most));
  }
  return number_;
}

int64_t TomlValue::integer(int64_t least, int64_t most) const {
  expect(Kind::kInteger);
  return static_cast<int64_t>(number(static_cast<double>(least), static_cast<double>(most)));
}

const std::vector<TomlValue>& TomlValue::elements() const {
  expect(Kind::kArray);
  return children_;
}

std::vector<std::string> TomlValue::texts() const {
  std::vector<std::string> result;
  for (const TomlValue& element : elements()) result.push_back(element.text());
  return result;
}

const std::vector<TomlValue>& TomlValue::entries() const {
  expect(Kind::kTable);
  return children_;
}

const TomlValue* TomlValue::find(std::string_view key) const {
  const auto entry = std::ranges::find(entries(), key, &TomlValue::key_);
  return entry == children_.end() ? nullptr : &*entry;
}

const TomlValue& TomlValue::at(std::string_view key) const {
  const TomlValue* entry = find(key);
  if (entry == nullptr) refuse(fmt::format("the key '{}' is missing; add it", key));
  return *entry;
}

void TomlValue::allow_only(const std::vector<std::string>& keys) const {
  for (const TomlValue& entry : entries()) {
    if (std::ranges::count(keys, entry.key_) == 0) {
      entry.refuse(unknown_name_message("key", entry.key_, keys));
    }
  }
}

std::string toml_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      quoted += fmt::format("\\u{:04X}", code);
      continue;
    }
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace ridgeline
