#include "formats/hf/json.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/names.h"

namespace ridgeline::hf {
namespace {

using Kind = Json::Kind;

std::string joined(const std::string& path, std::string_view key) {
  return path.empty() ? abridged(key) : path + "." + abridged(key);
}

// The library's own tree would let a repeated key pass, and not say at which key an error lies.
class TreeMaker final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Json take() { return std::move(root_); }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add({Kind::kBool, value ? 1.0 : 0.0}); }
  bool number_integer(int64_t value) override { return add_number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return add_number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override {
    return add_number(value);
  }
  bool string(std::string& text) override {
    return add({.kind = Kind::kText, .text = std::move(text)});
  }
  bool binary(binary_t& /*bytes*/) override { return false; }  // Text holds none.
  bool start_array(size_t /*size*/) override { return open(Kind::kList); }
  bool start_object(size_t /*size*/) override { return open(Kind::kObject); }
  bool end_array() override { return close(); }

  bool key(std::string& text) override {
    key_ = std::move(text);
    return true;
  }

  bool end_object() override {
    std::vector<Json>& members = open_.back().children;
    std::ranges::sort(members, {}, &Json::key);
    const auto twice = std::ranges::adjacent_find(members, {}, &Json::key);
    if (twice != members.end()) {
      fail<ModelError>("'{}' is given twice; drop one", path_to(twice->key));
    }
    return close();
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    std::string place;
    if (!key_.empty()) {
      place = fmt::format(" at '{}'", path_to(key_));
    } else if (!open_.empty() && !open_.back().children.empty()) {
      place = fmt::format(" after '{}'", path_to(open_.back().children.back().key));
    }
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find("] ") + 2);              // The library's code for it.
    cause = cause.substr(0, cause.find("; last read: '"));  // Raw bytes, of any length.
    fail<ModelError>("it is not valid JSON{}: {}; mend it, or download it again", place,
                     abridged(cause));
  }

 private:
  std::string path_to(std::string_view key) const {
    std::string path;
    for (const Json& outer : open_) {
      if (!outer.key.empty()) path = joined(path, outer.key);
    }
    return key.empty() ? path : joined(path, key);
  }

  bool add_number(double value) { return add({Kind::kNumber, value}); }

  bool add(Json value) {
    if (++count_ > kMaxJsonValues) {
      fail<ModelError>("it has more than {} values, which no config needs", kMaxJsonValues);
    }
    value.key = std::exchange(key_, {});
    (open_.empty() ? root_ : open_.back().children.emplace_back()) = std::move(value);
    return true;
  }

  bool open(Kind kind) {
    if (open_.size() == kMaxJsonNesting) {
      fail<ModelError>("it nests more than {} deep, which no config needs", kMaxJsonNesting);
    }
    open_.push_back({.kind = kind, .key = std::exchange(key_, {})});
    return true;
  }

  bool close() {
    Json value = std::move(open_.back());
    open_.pop_back();
    key_ = value.key;
    return add(std::move(value));
  }

  Json root_;
  std::vector<Json> open_;
  std::string key_;  // Of the value to come.
  size_t count_ = 0;
};

std::string describe(const Json& json) {
  switch (json.kind) {
    case Kind::kNull:
      return "null";
    case Kind::kBool:
      return json.number != 0 ? "true" : "false";
    case Kind::kNumber:
      return fmt::format("{}", json.number);
    case Kind::kText:
      return fmt::format("the text '{}'", abridged(json.text));
    default:
      return json.kind == Kind::kList ? "a list" : "an object";
  }
}

bool is_within(size_t edits, std::string_view a, std::string_view b) {
  return a.size() <= b.size() + edits && b.size() <= a.size() + edits &&
         edit_distance(a, b) <= edits;
}

}  // namespace

std::string abridged(std::string_view text) {
  constexpr size_t kLongest = 200;
  if (text.size() <= kLongest) return std::string(text);
  size_t end = kLongest;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // Not within a character.
  return std::string(text.substr(0, end)) + "...";
}

Json parse_json(std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    fail<ModelError>("it is larger than {} MiB, which no config is", kMaxJsonBytes >> 20);
  }
  if (text.find('\0') != std::string_view::npos) {
    fail<ModelError>("it is binary or UTF-16, not JSON; save it as UTF-8");
  }
  TreeMaker maker;
  nlohmann::json::sax_parse(text, &maker);
  Json root = maker.take();
  if (root.kind != Kind::kObject) {
    fail<ModelError>("it holds {}, not the object of a config", describe(root));
  }
  return root;
}

void Field::refuse(std::string_view cause) const { fail<ModelError>("'{}' {}", path_, cause); }

void Field::unsupported(std::string_view cause) const {
  fail<UnsupportedError>("'{}' {}", path_, cause);
}

void Field::refuse_as(std::string_view what) const {
  if (!is_present()) refuse(fmt::format("is missing; give {}", what));
  refuse(fmt::format("must be {}, not {}", what, describe(*json_)));
}

const Json& Field::expect(Kind kind, std::string_view what) const {
  if (!is_present() || json_->kind != kind) refuse_as(what);
  return *json_;
}

Field Field::operator[](std::string_view key) const {
  const Json* found = nullptr;
  if (is_set()) {
    const std::vector<Json>& members = expect(Kind::kObject, "an object").children;
    const auto place = std::ranges::lower_bound(members, key, {}, &Json::key);
    if (place != members.end() && place->key == key) found = &*place;
  }
  return {found, joined(path_, key)};
}

std::vector<Field> Field::members() const {
  std::vector<Field> fields;
  if (!is_set()) return fields;
  for (const Json& member : expect(Kind::kObject, "an object").children) {
    fields.push_back({&member, joined(path_, member.key)});
  }
  return fields;
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (!is_set()) return fields;
  for (const Json& item : expect(Kind::kList, "a list").children) {
    fields.push_back({&item, fmt::format("{}[{}]", path_, fields.size())});
  }
  return fields;
}

bool Field::flag() const { return is_set() && expect(Kind::kBool, "true or false").number != 0; }

const std::string& Field::text() const { return expect(Kind::kText, "a text").text; }

int64_t Field::integer(int64_t low, int64_t high) const {
  const std::string what = fmt::format("a whole number from {} to {}", low, high);
  const double value = expect(Kind::kNumber, what).number;
  if (value < static_cast<double>(low) || value > static_cast<double>(high) ||
      value != std::floor(value)) {
    refuse_as(what);
  }
  return static_cast<int64_t>(value);
}

double Field::positive() const {
  constexpr std::string_view kWhat = "a number above 0";
  if (expect(Kind::kNumber, kWhat).number <= 0) refuse_as(kWhat);
  return json_->number;
}

size_t Field::choice(std::string_view what, std::span<const std::string_view> names) const {
  const auto found = std::ranges::find_if(
      names, [&](std::string_view name) { return is_within(0, text(), name); });
  if (found != names.end()) return found - names.begin();
  unsupported(fmt::format("names the unknown {} '{}'; those known are {}", what, abridged(text()),
                          quote_names({names.begin(), names.end()})));
}

void Field::refuse_misspellings(std::span<const std::string_view> keys) const {
  constexpr size_t kShortKey = 6;
  for (const Field& member : members()) {
    if (std::ranges::find(keys, member.key()) != keys.end()) continue;
    for (const std::string_view key : keys) {
      // Two edits away there are honest keys too, so that counts only where the real one is
      // missing.
      const size_t edits = key.size() > kShortKey && !(*this)[key].is_present() ? 2 : 1;
      if (is_within(edits, member.key(), key)) {
        member.refuse(fmt::format("is not a known key; did you mean '{}'?", key));
      }
    }
  }
}

}  // namespace ridgeline::hf
