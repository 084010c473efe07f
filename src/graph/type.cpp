#include "graph/type.h"

namespace ridgeline {

std::string Type::to_string() const {
  std::string text = std::string(dtype_name(dtype)) + (has_rank ? format_shape(shape) : "[...]");
  if (kind == Kind::kTensor) return text;
  return (kind == Kind::kSequence ? "sequence of " : "optional ") + text;
}

}  // namespace ridgeline
