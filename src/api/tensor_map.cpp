#include "ridgeline/tensor_map.h"

#include <algorithm>

#include "base/names.h"
#include "ridgeline/error.h"

namespace ridgeline {

TensorMap::TensorMap(std::initializer_list<Entry> entries) {
  entries_.reserve(entries.size());
  for (const auto& [name, tensor] : entries) set(name, tensor);
}

void TensorMap::set(std::string name, Tensor tensor) {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  if (entry == entries_.end()) {
    entries_.emplace_back(std::move(name), std::move(tensor));
  } else {
    entry->second = std::move(tensor);
  }
}

const Tensor* TensorMap::find(std::string_view name) const {
  const auto entry = std::ranges::find(entries_, name, &Entry::first);
  return entry == entries_.end() ? nullptr : &entry->second;
}

const Tensor& TensorMap::at(std::string_view name) const {
  if (const Tensor* tensor = find(name)) return *tensor;
  std::vector<std::string> names(entries_.size());
  std::ranges::transform(entries_, names.begin(), &Entry::first);
  throw InputError(unknown_name_message("tensor", name, names));
}

}  // namespace ridgeline
