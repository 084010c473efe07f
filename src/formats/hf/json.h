// A JSON file of settings, read through fields that know their key, so that every error names it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::hf {

// Far above real use: a checkpoint that lists each expert of each layer takes about 5 MB.
inline constexpr size_t kMaxJsonBytes = size_t{32} << 20;
inline constexpr size_t kMaxJsonValues = 1'000'000;
inline constexpr size_t kMaxJsonNesting = 64;

struct Json {
  enum class Kind : uint8_t { kNull, kBool, kNumber, kText, kList, kObject };

  Kind kind = Kind::kNull;
  double number = 0;  // Or a bool, as 0 or 1.
  std::string key;    // In the object that holds it.
  std::string text;
  std::vector<Json> children;  // An object's are sorted by key.
};

// The text must hold one object. Throws ModelError with the place and the cause.
Json parse_json(std::string_view text);

// A value, or a key that has none. Each reader throws ModelError if it is not what was asked for.
class Field {
 public:
  Field() = default;
  explicit Field(const Json& root) : json_(&root) {}

  bool is_present() const { return json_ != nullptr; }
  bool is_set() const { return is_present() && json_->kind != Json::Kind::kNull; }
  bool is_text() const { return is_present() && json_->kind == Json::Kind::kText; }
  const std::string& key() const { return json_->key; }

  // These take a field that is not set as empty.
  Field operator[](std::string_view key) const;
  std::vector<Field> members() const;
  std::vector<Field> items() const;
  bool flag() const;

  int64_t integer(int64_t low, int64_t high) const;
  double positive() const;
  const std::string& text() const;

  // The place of its text among `names`, ignoring case. Throws UnsupportedError if it has none.
  size_t choice(std::string_view what, std::span<const std::string_view> names) const;

  // Real files hold many keys that cost nothing, so an unknown one passes, unless it looks like a
  // slip for one of these.
  void refuse_misspellings(std::span<const std::string_view> keys) const;

  // Throw ModelError and UnsupportedError: "'text_config.head_dim' " and then `cause`.
  [[noreturn]] void refuse(std::string_view cause) const;
  [[noreturn]] void unsupported(std::string_view cause) const;

 private:
  Field(const Json* json, std::string path) : json_(json), path_(std::move(path)) {}

  const Json& expect(Json::Kind kind, std::string_view what) const;
  [[noreturn]] void refuse_as(std::string_view what) const;

  const Json* json_ = nullptr;
  std::string path_;
};

// The start of a user's text, short enough for a message.
std::string abridged(std::string_view text);

}  // namespace ridgeline::hf
