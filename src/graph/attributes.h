// The named parameters of a node.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/hash.h"
#include "graph/dim.h"
#include "graph/program.h"

namespace ridgeline {

using Attribute =
    std::variant<int64_t, double, std::string, DType, Sizes, Shape, std::shared_ptr<const Program>>;

class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void set(std::string name, Attribute value);
  bool has(std::string_view name) const;
  const std::vector<Entry>& entries() const { return entries_; }

  // Each throws Error if the attribute is missing or of another kind.
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  DType dtype(std::string_view name) const;
  const Sizes& integers(std::string_view name) const;
  const Shape& dims(std::string_view name) const;
  const Program& program(std::string_view name = "program") const;

  // Whether no attribute holds a symbol.
  bool is_static() const;

  // A copy with every symbol replaced by its value.
  Attributes bound(const Bindings& bindings) const;

  void hash_into(Hasher& hasher) const;
  std::string to_string() const;

 private:
  template <class T>
  const T& get(std::string_view name) const;

  std::vector<Entry> entries_;  // Sorted by name.
};

}  // namespace ridgeline
