#include "formats/onnx/expansion.h"

#include <algorithm>
#include <unordered_set>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/dynamic.h"
#include "formats/onnx/tensor_proto.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ridgeline::onnx {
namespace {

// The graph inputs whose contents, and not just sizes, the value depends on.
std::set<std::string> sources_of(const Value* value) {
  std::set<std::string> sources;
  std::unordered_set<const Value*> seen{value};
  for (std::vector<const Value*> pending{value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    if (next->constant || next->elements) continue;
    if (next->producer == nullptr) {
      sources.insert(next->name);
      continue;
    }
    for (const Value* input : next->producer->inputs) {
      if (seen.insert(input).second) pending.push_back(input);
    }
  }
  return sources;
}

[[noreturn]] void need_sizes(const Dim& dim) {
  throw NeedsInputs(fmt::format("it cannot be planned until the size {} is known", dim.to_string()),
                    {});
}

}  // namespace

Expansion::Expansion(const FileNode& node, std::vector<Value*> inputs, Builder& builder)
    : node_(node),
      inputs_(std::move(inputs)),
      builder_(builder),
      attributes_read_(node.attributes.size()) {}

Value* Expansion::optional_input(size_t index) {
  inputs_read_ = std::max(inputs_read_, index + 1);
  return index < inputs_.size() ? inputs_[index] : nullptr;
}

Value* Expansion::input(size_t index) {
  Value* value = optional_input(index);
  if (value == nullptr) fail<ModelError>("its input {} is missing", index);
  return value;
}

std::vector<Value*> Expansion::all_inputs() {
  for (size_t i = 0; i < std::max<size_t>(inputs_.size(), 1); ++i) input(i);
  return inputs_;
}

bool Expansion::wants_output(size_t index) const {
  return index < output_count() && node_.output_ids[index] != kAbsent;
}

bool Expansion::has(std::string_view name) const {
  return std::ranges::find(node_.attributes, name, &FileAttribute::name) != node_.attributes.end();
}

void Expansion::ignore(std::string_view name) {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name == name) attributes_read_[i] = true;
  }
}

std::vector<FileAttribute> Expansion::take(std::initializer_list<std::string_view> names) {
  std::vector<FileAttribute> taken;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(node_.attributes, name, &FileAttribute::name);
    if (found != node_.attributes.end()) taken.push_back(*found);
    ignore(name);
  }
  return taken;
}

template <class T>
const T* Expansion::find(std::string_view name, std::string_view kind, bool required) {
  const auto found = std::ranges::find(node_.attributes, name, &FileAttribute::name);
  if (found == node_.attributes.end()) {
    if (required) fail<ModelError>("its attribute '{}' is missing", name);
    return nullptr;
  }
  attributes_read_[found - node_.attributes.begin()] = true;
  const T* content = std::get_if<T>(found->content.get());
  if (content == nullptr) fail<ModelError>("its attribute '{}' must be {}", name, kind);
  return content;
}

int64_t Expansion::integer(std::string_view name, std::optional<int64_t> fallback) {
  const auto* content = find<int64_t>(name, "an integer", !fallback);
  return content != nullptr ? *content : fallback.value_or(0);
}

bool Expansion::flag(std::string_view name, bool fallback) { return integer(name, fallback) != 0; }

double Expansion::real(std::string_view name, std::optional<double> fallback) {
  const auto* content = find<double>(name, "a float", !fallback);
  // ONNX's defaults are float32, like its attributes.
  return content != nullptr ? *content : static_cast<float>(fallback.value_or(0));
}

std::optional<Sizes> Expansion::integers(std::string_view name) {
  const auto* content = find<Sizes>(name, "a list of integers");
  return content != nullptr ? std::optional(*content) : std::nullopt;
}

std::optional<std::vector<double>> Expansion::reals(std::string_view name) {
  const auto* content = find<std::vector<double>>(name, "a list of floats");
  return content != nullptr ? std::optional(*content) : std::nullopt;
}

std::string Expansion::text(std::string_view name) {
  return *find<std::string>(name, "a string", true);
}

std::optional<std::vector<std::string>> Expansion::texts(std::string_view name) {
  const auto* content = find<std::vector<std::string>>(name, "a list of strings");
  return content != nullptr ? std::optional(*content) : std::nullopt;
}

int64_t Expansion::positive(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = integer(name, fallback);
  if (value < 1 || value > kMaxElements) {
    fail<ModelError>("its attribute '{}' is {}, but must be positive, up to 2^48", name, value);
  }
  return value;
}

Constant::Pointer Expansion::tensor(std::string_view name) {
  const auto* content = find<Constant::Pointer>(name, "a tensor");
  if (content == nullptr) return nullptr;
  expect_storable((*content)->dtype());
  return *content;
}

DType Expansion::dtype(std::string_view name, std::optional<DType> fallback) {
  if (fallback && integer(name, 0) == 0) return *fallback;
  const int64_t code = integer(name);
  const DType type = dtype_from_code(code);
  if (type == DType::kUndefined) fail<ModelError>("its '{}' of {} is no element type", name, code);
  expect_storable(type);
  return type;
}

std::string_view Expansion::choice(std::string_view name,
                                   std::initializer_list<std::string_view> choices) {
  const auto* content = find<std::string>(name, "a string");
  if (content == nullptr || content->empty()) return *choices.begin();
  std::string listed;
  for (const std::string_view choice : choices) {
    if (choice == *content) return choice;
    listed += fmt::format("{}'{}'", listed.empty() ? "" : ", ", choice);
  }
  fail<ModelError>("its attribute '{}' is '{}', but must be one of {}", name, *content, listed);
}

std::optional<Shape> Expansion::list(std::string_view name, size_t index, int64_t since) {
  if (opset() < since) {
    if (const std::optional<Sizes> values = integers(name)) return to_shape(*values);
  } else if (const Value* value = optional_input(index)) {
    return dims_of(value);
  }
  return std::nullopt;
}

void Expansion::need_contents(const Value* value) const {
  std::set<std::string> sources = sources_of(value);
  const auto is_fixed = [](const Value* input) { return is_static(input->shape()); };
  if (sources.empty() && std::ranges::all_of(builder_.graph().inputs(), is_fixed)) {
    fail<UnsupportedError>(
        "its operand '{}' takes more than {} steps or too much work to compute; fold the "
        "model's constants",
        value->label(), kMaxRecipeDepth);
  }
  std::string message = fmt::format(
      "it cannot be planned until '{}' is known, which depends on {}", value->label(),
      sources.empty() ? "the inputs' sizes" : fmt::format("the input '{}'", *sources.begin()));
  throw NeedsContents(std::move(message), std::move(sources), *value);
}

Tensor Expansion::contents_of(const Value* value) const {
  // The longest list that makes sense has an entry for each value of the model.
  if (product(value->shape()).range().low > kMaxModelNodes) {
    fail<ModelError>("its operand '{}' is too large to hold sizes or axes", value->label());
  }
  if (!value->constant) need_contents(value);
  return value->constant->evaluate();
}

Shape Expansion::dims_of(const Value* value) const {
  if (value->elements) return *value->elements;
  if (is_float(value->dtype())) {
    fail<ModelError>("its operand '{}' must hold integers", value->label());
  }
  return to_shape(to_integers(contents_of(value)));
}

Sizes Expansion::integers_of(const Value* value) const { return fixed_sizes(dims_of(value)); }

std::vector<double> Expansion::numbers_of(const Value* value) const {
  return to_doubles(contents_of(value));
}

double Expansion::number_of(const Value* value) const {
  const std::vector<double> contents = numbers_of(value);
  if (contents.size() != 1) fail<ModelError>("its operand '{}' must be a scalar", value->label());
  return contents[0];
}

void Expansion::assume_at_most(const Dim& a, const Dim& b) const {
  if (!builder_.assumptions().guess_at_most(a, b)) need_sizes(a.is_constant() ? b : a);
}

Value* Expansion::scalar(DType dtype, double number) const {
  if (is_float(dtype) || number == 0 || number == 1) return builder_.scalar(dtype, number);
  return cast(builder_.scalar(DType::kFloat64, number), dtype);  // Which saturates.
}

Value* Expansion::call(std::string_view type, std::vector<Value*> inputs,
                       std::vector<FileAttribute> attributes) const {
  const FileNode node{.name = node_.name,
                      .type = std::string(type),
                      .opset = kNewestOpset,
                      .attributes = std::move(attributes),
                      .output_ids = {0}};
  Expansion inner(node, std::move(inputs), builder_);
  const Outputs outputs = find_operator("", type)->expand(inner);
  inner.check_complete(outputs);
  return outputs[0];
}

Value* Expansion::apply(const Op& op, std::initializer_list<Operand> operands) const {
  DType dtype = DType::kUndefined;
  for (const Operand& operand : operands) {
    if (operand.value != nullptr) dtype = operand.value->dtype();
  }
  std::vector<Value*> values;
  values.reserve(operands.size());
  for (const Operand& operand : operands) {
    values.push_back(operand.value != nullptr ? operand.value : scalar(dtype, operand.number));
  }
  return builder_.add(op, std::move(values));
}

Value* Expansion::cast(Value* x, DType to) const { return ops::cast(builder_, x, to); }

Value* Expansion::reshape(Value* x, Shape shape) const {
  return ops::reshape(builder_, x, std::move(shape));
}

Value* Expansion::fill(Value* element, Shape shape) const {
  return ops::broadcast(builder_, element, std::move(shape));
}

Value* Expansion::widen(Value* x) const {
  const bool narrow = is_float(x->dtype()) && x->dtype() != DType::kFloat64;
  return cast(x, narrow ? DType::kFloat32 : DType::kFloat64);
}

void Expansion::expect_shape(const Value* operand, const Shape& shape) const {
  const auto same = [&](const Dim& a, const Dim& b) { return builder_.assumptions().equal(a, b); };
  if (!std::ranges::equal(operand->shape(), shape, same)) {
    fail<ModelError>("its operand '{}' has the shape {}, but needs {}", operand->label(),
                     format_shape(operand->shape()), format_shape(shape));
  }
}

void Expansion::expect_broadcast(const Value* operand, const Shape& shape) const {
  const Shape& own = operand->shape();
  const auto fits = [&](const Dim& from, const Dim& to) {
    return from == 1 || builder_.assumptions().equal(from, to);
  };
  if (own.size() > shape.size() || !std::equal(own.rbegin(), own.rend(), shape.rbegin(), fits)) {
    fail<ModelError>("its operand '{}' of shape {} does not broadcast to {}", operand->label(),
                     format_shape(own), format_shape(shape));
  }
}

void Expansion::check_complete(const Outputs& outputs) const {
  for (size_t i = 0; i < attributes_read_.size(); ++i) {
    if (!attributes_read_[i]) {
      fail<UnsupportedError>("its attribute '{}' is not supported in opset {}; export it without",
                             node_.attributes[i].name, opset());
    }
  }
  for (size_t i = inputs_read_; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr) {
      fail<ModelError>("it has {} inputs, but takes at most {} in opset {}", inputs_.size(),
                       inputs_read_, opset());
    }
  }
  for (size_t i = 0; i < output_count(); ++i) {
    if (wants_output(i) && (i >= outputs.size() || outputs[i] == nullptr)) {
      fail<ModelError>("it has {} outputs, but gives at most {}", output_count(), outputs.size());
    }
  }
}

std::string Expansion::describe() const {
  std::string types;
  for (const Value* input : inputs_) {
    if (input != nullptr) types += (types.empty() ? " of " : ", ") + input->type.to_string();
  }
  return fmt::format("node '{}' ({}{})", node_.name, node_.type, types);
}

FileAttribute attribute(std::string name, FileAttribute::Content content) {
  return {.name = std::move(name),
          .content = std::make_shared<const FileAttribute::Content>(std::move(content))};
}

Sizes fixed_sizes(const Shape& dims) {
  for (const Dim& dim : dims) {
    if (!dim.is_constant()) need_sizes(dim);
  }
  return evaluate(dims);
}

int checked_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<ModelError>("axis {} is out of range for rank {}", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Sizes checked_axes(Sizes axes, int rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = checked_axis(axis, rank);
    if (seen[axis]) fail<ModelError>("axis {} is listed twice", axis);
    seen[axis] = true;
  }
  return axes;
}

void expect_rank(const Value* x, int least, int most) {
  if (x->rank() < least || x->rank() > most) {
    fail<ModelError>("its operand '{}' has rank {}, but needs {}{}", x->label(), x->rank(),
                     least == most       ? ""
                     : x->rank() < least ? "at least "
                                         : "at most ",
                     std::clamp(x->rank(), least, most));
  }
}

Shape axes_between(const Value* x, int begin, int end) {
  return {x->shape().begin() + begin, x->shape().begin() + end};
}

}  // namespace ridgeline::onnx
