// What the expansion of one ONNX node works with: the node's inputs and attributes, and a builder
// for the core nodes that stand for it. It notes what was read, so that nothing is ignored unseen.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/model.h"
#include "graph/builder.h"

namespace ridgeline::onnx {

// The values of a node's outputs. Those that are not wanted may be null or left off.
using Outputs = std::vector<Value*>;

// A value, or a number that takes the type of the last value among the same operands.
struct Operand {
  Operand(Value* value) : value(value) {}     // NOLINT(*-explicit-*)
  Operand(double number) : number(number) {}  // NOLINT(*-explicit-*)

  Value* value = nullptr;
  double number = 0;
};

class Expansion {
 public:
  // `inputs` holds null where the node leaves one out.
  Expansion(const FileNode& node, std::vector<Value*> inputs, Builder& builder);

  Builder& builder() const { return builder_; }
  const std::string& name() const { return node_.name; }
  int64_t opset() const { return node_.opset; }

  Value* input(size_t index);
  Value* optional_input(size_t index);
  std::vector<Value*> all_inputs();

  size_t output_count() const { return node_.output_ids.size(); }
  bool wants_output(size_t index) const;

  // Attributes. Those without a fallback or an optional result are required.
  bool has(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  bool flag(std::string_view name, bool fallback = false);
  double real(std::string_view name, std::optional<double> fallback = std::nullopt);
  std::optional<Sizes> integers(std::string_view name);
  std::optional<std::vector<double>> reals(std::string_view name);
  std::string text(std::string_view name);
  std::optional<std::vector<std::string>> texts(std::string_view name);
  Constant::Pointer tensor(std::string_view name);
  DType dtype(std::string_view name, std::optional<DType> fallback = std::nullopt);

  // An integer attribute from 1 to kMaxElements.
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = std::nullopt);

  // A text attribute that is one of `choices`, by default the first.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);

  // Those of the named attributes that the node has, to hand on to call().
  std::vector<FileAttribute> take(std::initializer_list<std::string_view> names);

  // For an attribute that cannot affect inference.
  void ignore(std::string_view name);

  // A list that was the attribute `name` until it became input `index` in opset `since`.
  std::optional<Shape> list(std::string_view name, size_t index, int64_t since);

  // The contents of an operand that decides a shape. Each throws NeedsInputs if they are unknown.
  Shape dims_of(const Value* value) const;
  Sizes integers_of(const Value* value) const;
  std::vector<double> numbers_of(const Value* value) const;
  double number_of(const Value* value) const;

  // Records a claim that a choice rests on. Throws NeedsInputs if symbols can never meet it.
  void assume_at_most(const Dim& a, const Dim& b) const;

  // The first output of a standard operator, as the newest opset defines it.
  Value* call(std::string_view type, std::vector<Value*> inputs,
              std::vector<FileAttribute> attributes = {}) const;

  // An elementwise operator.
  Value* apply(const Op& op, std::initializer_list<Operand> operands) const;
  Value* scalar(DType dtype, double number) const;
  Value* cast(Value* x, DType to) const;
  Value* reshape(Value* x, Shape shape) const;
  Value* fill(Value* element, Shape shape) const;

  // x in the type for several steps of arithmetic: float32 for narrower floats, and float64 for
  // integers.
  Value* widen(Value* x) const;

  // Throws ModelError unless `operand` has this shape.
  void expect_shape(const Value* operand, const Shape& shape) const;

  // Throws ModelError unless `operand` broadcasts to `shape` without enlarging it.
  void expect_broadcast(const Value* operand, const Shape& shape) const;

  // Throws if the node has an input or attribute that nothing read, or an output that nothing made.
  void check_complete(const Outputs& outputs) const;

  // For errors: "node 'layer/Add' (Add of float32[2, 3], float32[4])".
  std::string describe() const;

 private:
  template <class T>
  const T* find(std::string_view name, std::string_view kind, bool required = false);
  Tensor contents_of(const Value* value) const;
  [[noreturn]] void need_contents(const Value* value) const;

  const FileNode& node_;
  std::vector<Value*> inputs_;
  Builder& builder_;
  size_t inputs_read_ = 0;
  std::vector<bool> attributes_read_;
};

FileAttribute attribute(std::string name, FileAttribute::Content content);

// Throws NeedsInputs if any is symbolic.
Sizes fixed_sizes(const Shape& dims);

// The axis that `axis` means among `rank`; a negative one counts from the end.
int checked_axis(int64_t axis, int rank);

// The same for a list, in which none may repeat.
Sizes checked_axes(Sizes axes, int rank);

// Throws ModelError unless the rank is in this range.
void expect_rank(const Value* x, int least, int most);

// The sizes of axes `begin` up to `end`.
Shape axes_between(const Value* x, int begin, int end);

}  // namespace ridgeline::onnx
