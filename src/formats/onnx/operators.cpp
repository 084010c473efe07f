#include "formats/onnx/operators.h"

#include <array>
#include <map>

#include "formats/onnx/dynamic.h"
#include "formats/onnx/eager.h"
#include "formats/onnx/expand/integer_products.h"
#include "formats/onnx/expand/random.h"
#include "formats/onnx/expand/weight_only.h"
#include "formats/onnx/sequences.h"

namespace ridgeline::onnx {
namespace {

constexpr auto kFamilies = std::to_array<Family>({
    {"Elementwise", "", elementwise_operators},
    {"Activations", "", activation_operators},
    {"Products", "", matmul_operators},
    {"Products", "", einsum_operators},
    {"Convolutions and pools", "", window_operators},
    {"Convolutions and pools", "", spreading_operators},
    {"Resizing and sampling", "", resize_operators},
    {"Attention", "", attention_operators},
    {"Recurrent", "", recurrent_operators},
    {"Normalisations", "", normalization_operators},
    {"Reductions", "", reduction_operators},
    {"Shapes", "", shape_operators},
    {"Selection", "", selection_operators},
    {"Selection", "", placement_operators},
    {"Generators", "", generator_operators},
    {"Signals", "", signal_operators},
    {"Losses and random draws", "", statistics_operators},
    {"Losses and random draws", "", random_operators},
    {"Quantisation", "", quantization_operators},
    {"Control flow", "", control_operators},
    {"Sizes that depend on data", "", data_sized_operators},
    {"Sequences and optionals", "", sequence_operators},
    {"Strings", "", text_operators},
    {"Features and labels", kMachineLearningDomain, feature_operators},
    {"Features and labels", kMachineLearningDomain, lookup_operators},
    {"Previews", kPreviewDomain, preview_operators},
    {"ONNX Runtime's", "com.microsoft", microsoft_operators},
    {"ONNX Runtime's", "com.microsoft", microsoft_attention_operators},
    {"ONNX Runtime's", "com.microsoft", microsoft_quantized_operators},
    {"ONNX Runtime's", "com.microsoft", weight_only_operators},
    {"TensorRT's", "trt", tensorrt_operators},
});

}  // namespace

std::span<const Family> operator_families() { return kFamilies; }

const Operator* find_operator(std::string_view domain, std::string_view name) {
  static const auto table = [] {
    std::map<std::pair<std::string_view, std::string_view>, const Operator*> rows;
    for (const Family& family : kFamilies) {
      for (const Operator& row : family.operators()) rows[{family.domain, row.name}] = &row;
    }
    return rows;
  }();
  const auto found = table.find({domain, name});
  return found == table.end() ? nullptr : found->second;
}

}  // namespace ridgeline::onnx
