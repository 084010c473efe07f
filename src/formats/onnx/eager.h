// Operators that read or make strings, or look elements up in a table. No plan holds them: each
// runs by itself between segments, on whole tensors.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/operators.h"

namespace ridgeline::onnx {

// A node with its attributes read. Any number of runs may use one.
struct EagerNode {
  // Throws ModelError if it cannot take such inputs. A size may be open_size().
  std::function<std::vector<Type>(std::span<const Type> inputs)> infer;

  // The results may be shared with the inputs or the model.
  std::function<std::vector<Tensor>(std::span<const Tensor> inputs)> evaluate;
};

// Stands for any size that only the data can tell.
Dim open_size();

// A tensor attribute, which unlike Expansion::tensor() may hold strings. Null if there is none.
Constant::Pointer any_tensor(Expansion& node, const std::string& name);

struct EagerOperator {
  std::string_view name;
  int since;
  size_t inputs;
  size_t outputs;
  EagerNode (*read)(Expansion& node);
};

// The tables. Those of the second are eager only where strings are involved.
std::span<const EagerOperator> eager_text_operators();
std::span<const EagerOperator> eager_overloads();
std::span<const EagerOperator> eager_lookup_operators();

// The same as rows for the table of operators. Their expansions throw NeedsSegments.
std::span<const Operator> text_operators();
std::span<const Operator> lookup_operators();

// The operators of ai.onnx.ml that are expanded.
std::span<const Operator> feature_operators();
inline constexpr std::string_view kMachineLearningDomain = "ai.onnx.ml";

// Whether it is, whatever its inputs.
bool is_always_eager(const FileNode& node);

// `reads_strings` says whether one of its inputs holds strings.
bool is_eager(const FileNode& node, bool reads_strings);

// Throws ModelError for bad attributes, or a wrong number of inputs.
EagerNode read_eager(const FileNode& node);

}  // namespace ridgeline::onnx
