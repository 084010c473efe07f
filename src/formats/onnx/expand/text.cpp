// The operators that read or make strings. Those that only move them are in ../string_movers.cpp.
#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "base/fail.h"
#include "formats/onnx/eager.h"
#include "formats/onnx/tensor_proto.h"
#include "ops/text/regex.h"
#include "ops/text/strings.h"
#include "ops/text/vocabulary.h"

namespace ridgeline::onnx {
namespace {

using InputTypes = std::span<const Type>;
using InputTensors = std::span<const Tensor>;

const Shape& shape_of_strings(const Type& type) {
  if (type.dtype != DType::kString) {
    fail<ModelError>("it needs strings, but got {}", type.to_string());
  }
  return type.shape;
}

void expect_rows(const Type& type) {
  if (type.shape.size() != 1 && type.shape.size() != 2) {
    fail<ModelError>("its input must have rank 1 or 2, but is {}", type.to_string());
  }
}

// Sizes that may differ are left to the run.
Shape shape_of_pairs(InputTypes inputs) {
  Shape longer = shape_of_strings(inputs[0]);
  Shape shorter = shape_of_strings(inputs[1]);
  if (longer.size() < shorter.size()) longer.swap(shorter);
  std::transform(shorter.rbegin(), shorter.rend(), longer.rbegin(), longer.rbegin(),
                 [](const Dim& a, const Dim& b) {
                   return a == b || b == 1 ? a : a == 1 ? b : open_size();
                 });
  return longer;
}

template <DType kResult, Tensor (*function)(const Tensor&, const Tensor&)>
EagerNode on_pairs(Expansion& /*node*/) {
  return {[](InputTypes inputs) { return std::vector{Type{kResult, shape_of_pairs(inputs)}}; },
          [](InputTensors inputs) { return std::vector{function(inputs[0], inputs[1])}; }};
}

EagerNode string_split(Expansion& node) {
  return {[](InputTypes inputs) {
            Shape pieces = shape_of_strings(inputs[0]);
            pieces.push_back(open_size());
            return std::vector<Type>{{DType::kString, pieces}, {DType::kInt64, inputs[0].shape}};
          },
          [delimiter = node.has("delimiter") ? node.text("delimiter") : "",
           most = node.integer("maxsplit", -1)](InputTensors inputs) {
            return ops::split_strings(inputs[0], delimiter, most);
          }};
}

EagerNode string_normalizer(Expansion& node) {
  const std::string_view action = node.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  const std::string locale = node.has("locale") ? node.text("locale") : "";
  // Unicode has one simple mapping of case for all languages but these, with their dotless i.
  if (locale.starts_with("tr") || locale.starts_with("az")) {
    fail<UnsupportedError>("the locale '{}' is not supported; change the case beforehand", locale);
  }
  std::optional<ops::LetterCase> result_case;
  if (action != "NONE") {
    result_case = action == "LOWER" ? ops::LetterCase::kLower : ops::LetterCase::kUpper;
  }
  const ops::StringNormalizer normalizer(
      node.texts("stopwords").value_or(std::vector<std::string>()), node.flag("is_case_sensitive"),
      result_case);
  return {[](InputTypes inputs) {
            expect_rows(inputs[0]);
            Shape shape(shape_of_strings(inputs[0]).size(), 1);
            shape.back() = open_size();
            return std::vector{Type{DType::kString, shape}};
          },
          [normalizer](InputTensors inputs) { return std::vector{normalizer(inputs[0])}; }};
}

EagerNode regex_full_match(Expansion& node) {
  return {[](InputTypes inputs) {
            return std::vector{Type{DType::kBool, shape_of_strings(inputs[0])}};
          },
          [regex = ops::compile_regex(node.text("pattern"))](InputTensors inputs) {
            return std::vector{ops::full_matches(regex, inputs[0])};
          }};
}

EagerNode tf_idf(Expansion& node) {
  ops::NgramCounter::Options options{.starts = node.integers("ngram_counts").value_or(Sizes()),
                                     .columns = node.integers("ngram_indexes").value_or(Sizes()),
                                     .least_length = node.positive("min_gram_length"),
                                     .most_length = node.positive("max_gram_length"),
                                     .most_skipped = node.integer("max_skip_count")};
  if (options.most_skipped < 0 || options.most_length < options.least_length) {
    fail<ModelError>("its max_skip_count is negative, or its max_gram_length below the least");
  }
  const auto words = node.texts("pool_strings").value_or(std::vector<std::string>());
  const Sizes numbers = node.integers("pool_int64s").value_or(Sizes());
  if (words.empty() == numbers.empty()) {
    fail<ModelError>("it needs either pool_strings or pool_int64s");
  }
  const bool of_strings = !words.empty();
  options.pool = of_strings ? Tensor::of({std::ssize(words)}, words)
                            : Tensor::of({std::ssize(numbers)}, numbers);
  const std::string_view mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  options.counts = mode != "IDF";
  options.weights = node.reals("weights").value_or(std::vector<double>());
  if (mode == "TF") options.weights.clear();
  const auto counter = std::make_shared<const ops::NgramCounter>(std::move(options));
  return {[counter, of_strings](InputTypes inputs) {
            expect_rows(inputs[0]);
            Shape shape = of_strings ? shape_of_strings(inputs[0]) : inputs[0].shape;
            if (!of_strings && !is_integer(inputs[0].dtype)) {
              fail<ModelError>("it needs integers, but got {}", inputs[0].to_string());
            }
            shape.back() = counter->width();
            return std::vector{Type{DType::kFloat32, shape}};
          },
          [counter](InputTensors inputs) { return std::vector{(*counter)(inputs[0])}; }};
}

// Without a type, to that of the second input.
EagerNode string_cast_to(Expansion& node, std::optional<DType> to) {
  const bool is_plain = node.flag("saturate", true) && !node.has("round_mode");
  node.ignore("round_mode");
  return {[to, is_plain](InputTypes inputs) {
            const DType dtype = to.value_or(inputs.back().dtype);
            if (is_narrow(dtype) && !is_plain) {
              fail<UnsupportedError>("it cannot round strings that way; cast to float32 first");
            }
            return std::vector{Type{dtype, inputs[0].shape}};
          },
          [to](InputTensors inputs) {
            return std::vector{ops::cast_strings(inputs[0], to.value_or(inputs.back().dtype()))};
          }};
}

EagerNode string_cast(Expansion& node) {
  const bool to_strings = dtype_from_code(node.integer("to")) == DType::kString;
  return string_cast_to(node, to_strings ? DType::kString : node.dtype("to"));
}

EagerNode string_cast_like(Expansion& node) { return string_cast_to(node, std::nullopt); }

EagerNode string_constant(Expansion& node) {
  Tensor value;
  if (const Constant::Pointer tensor = any_tensor(node, "value")) {
    value = tensor->evaluate();
  } else if (const auto texts = node.texts("value_strings")) {
    value = Tensor::of({std::ssize(*texts)}, *texts);
  } else {
    value = Tensor::of<std::string>({}, {node.text("value_string")});
  }
  return {[value](InputTypes) { return std::vector{Type{value.dtype(), to_shape(value.shape())}}; },
          [value](InputTensors) { return std::vector{value}; }};
}

constexpr auto kTextOperators = std::to_array<EagerOperator>({
    {"RegexFullMatch", 20, 1, 1, regex_full_match},
    {"StringConcat", 20, 2, 1, on_pairs<DType::kString, ops::concatenate_strings>},
    {"StringNormalizer", 10, 1, 1, string_normalizer},
    {"StringSplit", 20, 1, 2, string_split},
    {"TfIdfVectorizer", 9, 1, 1, tf_idf},
});

constexpr auto kTextOverloads = std::to_array<EagerOperator>({
    {"Cast", 9, 1, 1, string_cast},
    {"CastLike", 15, 2, 1, string_cast_like},
    {"Constant", 1, 0, 1, string_constant},
    {"Equal", 19, 2, 1, on_pairs<DType::kBool, ops::equal_strings>},
});

}  // namespace

std::span<const EagerOperator> eager_text_operators() { return kTextOperators; }
std::span<const EagerOperator> eager_overloads() { return kTextOverloads; }

}  // namespace ridgeline::onnx
