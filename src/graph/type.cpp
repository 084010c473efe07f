#include "graph/type.h"

namespace ridgeline {

std::string Type::to_string() const {
  if (kind == Kind::kOptional && dtype == DType::kUndefined) return "none";
  std::string text = std::string(dtype_name(dtype)) + (has_rank ? format_shape(shape) : "[...]");
  if (is_sequence()) text.insert(0, "sequence of ");
  return is_optional() ? "optional " + text : text;
}

}  // namespace ridgeline
