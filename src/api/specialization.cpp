#include "api/specialization.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/os/fork.h"

namespace ridgeline {
namespace {

bool same_value(const std::pair<const std::string, Tensor>& a,
                const std::pair<const std::string, Tensor>& b) {
  const Tensor& x = a.second;
  const Tensor& y = b.second;
  return a.first == b.first && x.shape() == y.shape() &&
         (x.size() == 0 || std::memcmp(x.data(), y.data(), x.byte_size()) == 0);
}

bool same_options(const onnx::ImportOptions& a, const onnx::ImportOptions& b) {
  return a.overridden == b.overridden && a.shapes == b.shapes &&
         std::ranges::equal(a.values, b.values, same_value);
}

void set_shape(const onnx::Declaration& input, Shape shape, onnx::ImportOptions& options) {
  if (!input.type.has_rank || shape != input.type.shape) {
    options.shapes[input.name] = std::move(shape);
  }
}

}  // namespace

onnx::ImportOptions symbolic_specialization(const InputTable& table, const Arguments& arguments) {
  onnx::ImportOptions options;
  std::map<std::string, std::map<int64_t, Dim>> symbols;  // By declared name, then by size.
  for (size_t i = 0; i < table.size(); ++i) {
    if (arguments[i] == nullptr) continue;
    const onnx::Declaration& input = table[i];
    if (input.has_default) options.overridden.insert(input.name);
    if (!input.type.is_tensor()) continue;
    Shape shape = to_shape(arguments[i]->shape());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t size = shape[axis].constant();
      const std::string own_name = fmt::format("{}[{}]", input.name, axis);
      const std::optional<std::string> name =
          input.type.has_rank ? input.type.shape[axis].symbol_name() : own_name;
      if (!name || size <= 1) continue;
      std::map<int64_t, Dim>& by_size = symbols[*name];
      const Dim symbol = Dim::symbol(by_size.empty() ? *name : own_name);
      shape[axis] = by_size.try_emplace(size, symbol).first->second;
    }
    set_shape(input, std::move(shape), options);
  }
  return options;
}

void fix_shapes(const InputTable& table, const Arguments& arguments, onnx::ImportOptions& options) {
  for (size_t i = 0; i < table.size(); ++i) {
    if (arguments[i] == nullptr || !table[i].type.is_tensor()) continue;
    set_shape(table[i], to_shape(arguments[i]->shape()), options);
  }
}

bool is_general(const onnx::ImportOptions& options) { return same_options(options, {}); }

std::optional<Attempt> AttemptCache::find(const onnx::ImportOptions& options) {
  const os::Lock lock(mutex_);
  const auto entry = std::ranges::find_if(
      entries_, [&](const auto& candidate) { return same_options(candidate.first, options); });
  if (entry == entries_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, entry);
  return entry->second;
}

void AttemptCache::insert(onnx::ImportOptions options, Attempt attempt) {
  const os::Lock lock(mutex_);
  entries_.emplace_front(std::move(options), std::move(attempt));
  if (entries_.size() > kCapacity) entries_.pop_back();
}

}  // namespace ridgeline
