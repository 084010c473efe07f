#include "graph/rounding.h"

#include <algorithm>

#include "base/fail.h"
#include "base/rounding.h"

namespace ridgeline {
namespace {

constexpr std::string_view kRoundingAttribute = "operand_precision";

}  // namespace

Precision rounding_of(const Node& node) {
  if (!node.attributes.has(kRoundingAttribute)) return Precision::kModel;
  // A saved plan's attributes come from a file.
  const int64_t code = node.attributes.integer(kRoundingAttribute);
  if (code < 0 || code > static_cast<int64_t>(Precision::kTf32) ||
      node.output()->dtype() != DType::kFloat32) {
    fail<ModelError>("{} cannot have the rounding {}", node.describe(), code);
  }
  return static_cast<Precision>(code);
}

void set_rounding(Attributes& attributes, Precision precision) {
  if (precision == Precision::kModel) return;
  attributes.set(std::string(kRoundingAttribute), static_cast<int64_t>(precision));
}

bool is_rounded_weight(const Value& value) {
  return value.is_constant() && !value.users.empty() &&
         std::ranges::all_of(value.users, [&](const Node* user) {
           return user->inputs.size() == 2 && user->inputs[0] != &value &&
                  dtype_of(rounding_of(*user)) != DType::kFloat32;
         });
}

}  // namespace ridgeline
