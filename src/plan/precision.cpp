#include "plan/precision.h"

#include "graph/rounding.h"
#include "ops/products.h"

namespace ridgeline {

void apply_precision(Graph& graph, Precision precision) {
  if (precision == Precision::kModel) return;
  for (Node* node : graph.nodes()) {
    // tf32 holds the operands of a 16-bit file as they are.
    const bool is_narrower =
        precision == Precision::kTf32 && rounding_of(*node) != Precision::kModel;
    if (!is_narrower && ops::can_round(*node) && node->output()->dtype() == DType::kFloat32) {
      set_rounding(node->attributes, precision);
    }
  }
}

}  // namespace ridgeline
