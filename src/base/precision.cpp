#include "ridgeline/precision.h"

#include <array>

#include "base/fail.h"

namespace ridgeline {
namespace {

constexpr std::array<std::string_view, 4> kPrecisionNames{"model", "bf16", "fp16", "tf32"};

}  // namespace

std::string_view to_string(Precision precision) {
  return kPrecisionNames[static_cast<size_t>(precision)];
}

Precision precision_named(std::string_view name) {
  for (size_t i = 0; i < kPrecisionNames.size(); ++i) {
    if (kPrecisionNames[i] == name) return static_cast<Precision>(i);
  }
  fail<InputError>("precision must be 'model', 'bf16', 'fp16' or 'tf32', not '{}'", name);
}

}  // namespace ridgeline
