// TOML as a plain tree, read strictly. Every error is an InputError that names the file, the line,
// the key and the cause.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline {

// Far above any real device file.
inline constexpr int64_t kMaxTomlBytes = 1 << 18;
inline constexpr int kMaxTomlNesting = 16;

class TomlValue {
 public:
  // The root table. `file` is what errors call it.
  static TomlValue parse(std::string_view text, const std::string& file);

  const std::string& key() const { return key_; }  // Within its table.
  bool is_table() const { return kind_ == Kind::kTable; }
  bool is_boolean() const { return kind_ == Kind::kBoolean; }

  // Each refuses a value of another type, or one outside the bounds, which are inclusive.
  const std::string& text() const;
  bool boolean() const;
  double number(double least, double most) const;  // An integer will do.
  int64_t integer(int64_t least, int64_t most) const;
  const std::vector<TomlValue>& elements() const;  // Of an array.
  std::vector<std::string> texts() const;          // Of an array of strings.
  const std::vector<TomlValue>& entries() const;   // Of a table, in the file's order.

  const TomlValue* find(std::string_view key) const;  // Null if the table lacks it.
  const TomlValue& at(std::string_view key) const;    // Refuses a table that lacks it.

  // Refuses a table with any other key, suggesting the nearest.
  void allow_only(const std::vector<std::string>& keys) const;

  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  enum class Kind : uint8_t { kTable, kArray, kText, kBoolean, kInteger, kReal, kDate };
  friend struct TomlConverter;

  void expect(Kind kind) const;

  Kind kind_ = Kind::kTable;
  std::shared_ptr<const std::string> file_;
  int64_t line_ = 0;
  std::string path_;  // The keys from the root, with dots between.
  std::string key_;
  std::string text_;
  double number_ = 0;
  std::vector<TomlValue> children_;
};

// `text` as a TOML string, quotes included.
std::string toml_quoted(std::string_view text);

}  // namespace ridgeline
