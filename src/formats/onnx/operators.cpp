#include "formats/onnx/operators.h"

#include <unordered_map>

namespace ridgeline::onnx {

const Operator* find_operator(std::string_view name) {
  static const auto table = [] {
    std::unordered_map<std::string_view, const Operator*> rows;
    for (const std::span<const Operator> family :
         {activation_operators(), elementwise_operators(), generator_operators(),
          matmul_operators(), normalization_operators(), reduction_operators(),
          selection_operators(), shape_operators(), window_operators()}) {
      for (const Operator& row : family) rows.emplace(row.name, &row);
    }
    return rows;
  }();
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace ridgeline::onnx
