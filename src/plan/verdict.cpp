#include "plan/verdict.h"

#include <algorithm>

#include "base/rounding.h"
#include "device/units.h"
#include "graph/formats.h"
#include "graph/rounding.h"
#include "ops/quantize.h"

namespace ridgeline {
namespace {

bool holds_numbers(const Value* value) {
  const DType dtype = value->dtype();
  return dtype != DType::kBool && dtype != DType::kInt32 && dtype != DType::kInt64 &&
         dtype != DType::kString;
}

bool is_weight(const Value* value) {
  return value->is_constant() && value->rank() > 0 && holds_numbers(value);
}

// Only a product multiplies bytes as bytes. Any other step moves them, or makes floats of them.
DType plain_arithmetic(DType dtype) { return ops::is_byte(dtype) ? DType::kFloat32 : dtype; }

ChainFormats stated_formats(const Chain& chain) {
  if (!chain.nodes.empty() && ops::is_integer_product(*chain.nodes[0])) {
    const Value* right = chain.inputs[1];
    return {chain.inputs[0]->dtype(), right->dtype(), is_weight(right) ? chain.nodes[0] : nullptr};
  }
  // A node that states its precision asks for its operands to be rounded to that.
  if (!chain.nodes.empty() && chain.nodes[0]->attributes.has("precision")) {
    return {chain.nodes[0]->attributes.dtype("precision")};
  }
  for (const Node* node : chain.nodes) {
    if (std::ranges::none_of(node->inputs, is_weight)) continue;
    if (const std::optional<NodeFormats> formats = formats_of(*node)) {
      const DType activations = formats->activations.element;
      return {has_declared_format(*node) ? activations : plain_arithmetic(activations),
              formats->weights.element, node};
    }
  }
  const auto numbers = std::ranges::find_if(chain.inputs, holds_numbers);
  return {plain_arithmetic((numbers != chain.inputs.end() ? *numbers : chain.outputs[0])->dtype())};
}

}  // namespace

ComputeUnit ChainFormats::unit() const { return tf32 ? ComputeUnit::kTf32 : unit_for(activations); }

ChainFormats formats_of(const Chain& chain) {
  ChainFormats formats = stated_formats(chain);
  for (const Node* node : chain.nodes) {
    const Precision rounding = rounding_of(*node);
    if (rounding == Precision::kModel) continue;
    formats.activations = dtype_of(rounding);
    formats.tf32 = rounding == Precision::kTf32;
    if (formats.reader != nullptr) formats.weights = formats.activations;
  }
  return formats;
}

StepVerdict verdict_of(const Step& step, const Device& device) {
  const ChainFormats formats = formats_of(step.chain);
  const ComputeUnit wanted = formats.unit();
  const ComputeUnit best = unit_on(device.roofline, wanted);
  Exec exec{Verdict::kNoPath, best};
  if (step.has_path) {
    const ComputeUnit plain = wanted == ComputeUnit::kFp64 ? best : ComputeUnit::kFp32;
    exec.unit = step.descriptor.unit.value_or(plain);
    if (best != wanted) {
      exec.verdict = Verdict::kWidened;
    } else {
      exec.verdict = exec.unit == wanted ? Verdict::kNative : Verdict::kNoKernel;
    }
  }
  // A narrower unit is not always the faster one.
  const bool gains = peak_of(device.roofline, best) > peak_of(device.roofline, exec.unit);
  return {formats.reader != nullptr ? std::optional(exec) : std::nullopt, exec.unit,
          gains ? best : exec.unit};
}

}  // namespace ridgeline
