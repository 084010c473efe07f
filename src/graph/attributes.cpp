#include "graph/attributes.h"

#include <algorithm>

#include "base/fail.h"

namespace ridgeline {
namespace {

using ProgramPointer = std::shared_ptr<const Program>;

std::string text_of(int64_t value) { return std::to_string(value); }
std::string text_of(double value) { return fmt::format("{}", value); }
std::string text_of(const std::string& value) { return value; }
std::string text_of(DType value) { return std::string(dtype_name(value)); }
std::string text_of(const Sizes& value) { return format_sizes(value); }
std::string text_of(const Shape& value) { return format_shape(value); }
std::string text_of(const ProgramPointer& value) { return value->to_string(); }

template <class T>
void hash_value(const T& value, Hasher& hasher) {
  hasher.add(value);
}
void hash_value(const Sizes& value, Hasher& hasher) {
  hasher.add_bytes(value.data(), value.size() * sizeof(int64_t));
}
void hash_value(const Shape& value, Hasher& hasher) {
  for (const Dim& dim : value) hasher.add(dim.hash());
}
void hash_value(const ProgramPointer& value, Hasher& hasher) { hasher.add(value->hash()); }

}  // namespace

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.first, entry.second);
}

void Attributes::set(std::string name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, {}, &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, std::move(name), std::move(value));
  }
}

bool Attributes::has(std::string_view name) const {
  return std::ranges::find(entries_, name, &Entry::first) != entries_.end();
}

template <class T>
const T& Attributes::get(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  const T* value = entry == entries_.end() ? nullptr : std::get_if<T>(&entry->second);
  if (value == nullptr) fail<Error>("the attribute '{}' is missing or of the wrong kind", name);
  return *value;
}

int64_t Attributes::integer(std::string_view name) const { return get<int64_t>(name); }
double Attributes::real(std::string_view name) const { return get<double>(name); }
const std::string& Attributes::text(std::string_view name) const { return get<std::string>(name); }
DType Attributes::dtype(std::string_view name) const { return get<DType>(name); }
const Sizes& Attributes::integers(std::string_view name) const { return get<Sizes>(name); }
const Shape& Attributes::dims(std::string_view name) const { return get<Shape>(name); }
const Program& Attributes::program(std::string_view name) const {
  return *get<ProgramPointer>(name);
}

bool Attributes::is_static() const {
  return std::ranges::all_of(entries_, [](const Entry& entry) {
    const Shape* dims = std::get_if<Shape>(&entry.second);
    return dims == nullptr || ridgeline::is_static(*dims);
  });
}

Attributes Attributes::bound(const Bindings& bindings) const {
  Attributes result = *this;
  for (Entry& entry : result.entries_) {
    if (Shape* dims = std::get_if<Shape>(&entry.second)) {
      *dims = to_shape(evaluate(*dims, bindings));
    }
  }
  return result;
}

void Attributes::hash_into(Hasher& hasher) const {
  for (const auto& [name, attribute] : entries_) {
    hasher.add(name);
    std::visit([&](const auto& value) { hash_value(value, hasher); }, attribute);
  }
}

std::string Attributes::to_string() const {
  std::string text;
  for (const auto& [name, attribute] : entries_) {
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name,
                        std::visit([](const auto& value) { return text_of(value); }, attribute));
  }
  return text;
}

}  // namespace ridgeline
