// The operators of ai.onnx.ml that prepare a network's inputs or name its classes.
#include <array>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/eager.h"
#include "formats/onnx/expand/axes.h"
#include "ops/elementwise.h"
#include "ops/pieces.h"
#include "ops/text/vocabulary.h"

namespace ridgeline::onnx {
namespace {

Outputs array_feature_extractor(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 1, kMaxRank);
  if (x->rank() == 1) x = insert_axis(node, x, 0);
  Value* indices = node.input(1);
  return {pick(node, x, x->rank() - 1, node.reshape(indices, {product(indices->shape())}))};
}

Outputs binarizer(Expansion& node) {
  Value* above = node.apply(ops::kLess, {node.real("threshold", 0), node.widen(node.input(0))});
  return {node.cast(above, node.input(0)->dtype())};
}

// Maps each key to the value in its place, and all else to a fallback.
class LookupTable {
 public:
  LookupTable(const Tensor& keys, const Tensor& values, const Tensor& fallback)
      : key_type_(keys.dtype()), keys_(keys) {
    if (keys.size() != values.size() || fallback.size() != 1 ||
        fallback.dtype() != values.dtype()) {
      fail<ModelError>("it needs a value for each of its {} keys, and one default of their type",
                       keys.size());
    }
    values_ =
        ops::join_pieces(std::array{values, fallback}, 0, values.dtype(), {values.size() + 1});
  }

  bool takes(DType dtype) const {
    return dtype == key_type_ || (is_integer(dtype) && is_integer(key_type_)) ||
           (is_float(dtype) && is_float(key_type_));
  }

  DType value_type() const { return values_.dtype(); }

  Tensor operator()(const Tensor& x) const {
    Tensor result = Tensor::empty(values_.dtype(), x.shape());
    int64_t at = 0;
    for (const int64_t place : keys_.places_of(x)) ops::copy_run(values_, place, result, at++, 1);
    return result;
  }

 private:
  DType key_type_;
  ops::Vocabulary keys_;
  Tensor values_;  // With the fallback last.
};

// The first of the tables that takes the input's type.
EagerNode looking_up(std::vector<LookupTable> list) {
  const auto table_for = [tables = std::make_shared<const std::vector<LookupTable>>(
                              std::move(list))](DType dtype) -> const LookupTable& {
    for (const LookupTable& table : *tables) {
      if (table.takes(dtype)) return table;
    }
    fail<ModelError>("it has no keys of its input's type, {}", dtype_name(dtype));
  };
  return {[table_for](std::span<const Type> inputs) {
            return std::vector{Type{table_for(inputs[0].dtype).value_type(), inputs[0].shape}};
          },
          [table_for](std::span<const Tensor> inputs) {
            return std::vector{table_for(inputs[0].dtype())(inputs[0])};
          }};
}

// The one list whose name starts so.
Tensor listed(Expansion& node, const std::string& prefix) {
  if (const Constant::Pointer tensor = any_tensor(node, prefix + "_tensor")) {
    return tensor->evaluate().clone();
  }
  if (const auto texts = node.texts(prefix + "_strings")) {
    return Tensor::of({std::ssize(*texts)}, *texts);
  }
  if (const auto numbers = node.integers(prefix + "_int64s")) {
    return Tensor::of({std::ssize(*numbers)}, *numbers);
  }
  const auto reals = node.reals(prefix + "_floats");
  if (!reals) fail<ModelError>("it has no list of {}", prefix);
  return from_doubles(DType::kFloat32, {std::ssize(*reals)}, *reals);
}

Tensor default_for(Expansion& node, DType dtype) {
  const std::string text = node.has("default_string") ? node.text("default_string") : "_Unused";
  const int64_t whole = node.integer("default_int64", -1);
  const double real = node.real("default_float", -0.0);
  if (const Constant::Pointer tensor = any_tensor(node, "default_tensor"))
    return tensor->evaluate();
  if (dtype == DType::kString) return Tensor::of<std::string>({}, {text});
  return is_float(dtype) ? from_doubles(dtype, {}, {{real}}) : from_integers(dtype, {}, {{whole}});
}

EagerNode label_encoder(Expansion& node) {
  const Tensor values = listed(node, "values");
  return looking_up({{listed(node, "keys"), values, default_for(node, values.dtype())}});
}

// It maps either way.
EagerNode category_mapper(Expansion& node) {
  const auto names = node.texts("cats_strings").value_or(std::vector<std::string>());
  const Sizes numbers = node.integers("cats_int64s").value_or(Sizes());
  const Tensor strings = Tensor::of({std::ssize(names)}, names);
  const Tensor integers = Tensor::of({std::ssize(numbers)}, numbers);
  return looking_up({{strings, integers, default_for(node, DType::kInt64)},
                     {integers, strings, default_for(node, DType::kString)}});
}

constexpr auto kFeatureOperators = std::to_array<Operator>({
    {"ArrayFeatureExtractor", 1, array_feature_extractor},
    {"Binarizer", 1, binarizer},
});

constexpr auto kLookupOperators = std::to_array<EagerOperator>({
    {"CategoryMapper", 1, 1, 1, category_mapper},
    {"LabelEncoder", 2, 1, 1, label_encoder},
});

}  // namespace

std::span<const Operator> feature_operators() { return kFeatureOperators; }
std::span<const EagerOperator> eager_lookup_operators() { return kLookupOperators; }

}  // namespace ridgeline::onnx
