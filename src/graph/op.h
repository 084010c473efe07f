// What it takes to define an operator. The operators themselves are in ops/.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/assumptions.h"
#include "graph/attributes.h"
#include "graph/type.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

class Builder;
struct Node;
struct Value;

// Where a tensor's elements lie in a buffer, counted in elements.
struct Strides {
  Dim offset;
  Shape steps;

  bool operator==(const Strides&) const = default;
};

// An operator's operands at concrete sizes. No attribute holds a symbol.
struct Evaluation {
  const Op& op;
  const Attributes& attributes;
  std::span<const Tensor> inputs;
  std::span<const Tensor> outputs;  // Allocated, and at least one is not empty.
};

struct ConcreteShapes {
  const Attributes& attributes;
  std::span<const Sizes> inputs;
  std::span<const Sizes> outputs;
};

// out[i] = f(inputs[0][i], inputs[1][i], ...). `out` may be one of the inputs if it is as wide.
using ElementLoop = void (*)(const void* const* inputs, void* out, int64_t count);

struct Op {
  static constexpr int kAny = -1;

  std::string_view name;
  int min_inputs = 1;
  int max_inputs = 1;

  // The shape rule, on a node that has no outputs yet. Throws ModelError with what it expected and
  // what came; its caller adds the node's name and input types.
  std::vector<Type> (*infer)(const Node& node, Assumptions& assumptions) = nullptr;

  // The plain reference evaluation, which every kernel and rewrite is tested against. Throws
  // InputError for bad data, such as an index out of range. Null only for opaque nodes.
  void (*evaluate)(const Evaluation& evaluation) = nullptr;

  // A composite operator, written with simpler ones.
  std::vector<Value*> (*decompose)(Builder& builder, std::span<Value* const> inputs,
                                   const Attributes& attributes) = nullptr;

  // The elements of output 0, if they follow from the tracked elements of the inputs.
  std::optional<Shape> (*track)(const Node& node) = nullptr;

  // Set on operators that only rearrange input 0: the strides that read the output from the input's
  // buffer, or nothing if these input strides allow none.
  std::optional<Strides> (*view)(const Node& node, const Strides& input) = nullptr;

  // Set on elementwise operators: the plain loop for these input types and result type.
  ElementLoop (*loop)(std::span<const DType> inputs, DType result) = nullptr;

  // Null for none. A multiply-add counts as two.
  double (*flops)(const ConcreteShapes& shapes) = nullptr;

  // How many elements of an input it reads. Null for all of them.
  double (*elements_read)(const ConcreteShapes& shapes, int input) = nullptr;

  // Set on operators with an output that is an input with some elements changed: which input, or
  // nothing. Where that input is state, a plan gives the two one buffer.
  std::optional<int> (*updated_input)(int output) = nullptr;

  // How many elements of such an output it changes.
  double (*elements_updated)(const ConcreteShapes& shapes, int output) = nullptr;

  bool commutative = false;

  // Whether its result for one sample depends on the others, though the model means them to be
  // independent. No kernel for it is `invariant`.
  bool spans_batch = false;

  // Each evaluation gives another result, so it is never folded or shared.
  bool is_random = false;

  bool is_elementwise() const { return loop != nullptr; }
};

}  // namespace ridgeline
