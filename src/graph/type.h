// The static type of a value.
#pragma once

#include <cstdint>
#include <string>

#include "graph/dim.h"
#include "ridgeline/dtype.h"

namespace ridgeline {

struct Type {
  enum class Kind : uint8_t { kTensor, kSequence, kOptional, kOptionalSequence };

  DType dtype = DType::kUndefined;
  Shape shape;
  bool has_rank = true;  // If not, `shape` is empty. Only opaque nodes take or give such values.
  Kind kind = Kind::kTensor;  // For a sequence, the fields above describe its items.

  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_sequence() const { return kind == Kind::kSequence || kind == Kind::kOptionalSequence; }
  bool is_optional() const { return kind == Kind::kOptional || kind == Kind::kOptionalSequence; }
  bool is_ranked_tensor() const { return has_rank && kind == Kind::kTensor; }

  // "float32[batch, 3]"
  std::string to_string() const;

  bool operator==(const Type&) const = default;
};

}  // namespace ridgeline
