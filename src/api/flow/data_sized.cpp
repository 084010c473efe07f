// Runs the operators whose results have a size that depends on data, and makes that size a symbol.
#include "ops/data_sized.h"

#include <utility>

#include "api/flow/walk.h"
#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"
#include "ops/text/string_codes.h"

namespace ridgeline::flow {
namespace {

using Kind = onnx::DynamicNode::Kind;

class Sizer {
 public:
  Sizer(Walk& walk, const Dynamic& dynamic, std::span<const Held> inputs)
      : walk_(walk), dynamic_(dynamic), inputs_(inputs) {}

  std::vector<Held> nonzero() const {
    const auto rank = std::ssize(type(0).shape);
    const Tensor result = walk_.computes() ? ops::nonzero(tensor(0)) : Tensor();
    return {hold({DType::kInt64, {rank, size_of(result, 1)}}, result)};
  }

  std::vector<Held> compress() const {
    expect(1, DType::kBool, 1, "condition");
    auto [x, axis] = sliced_input();
    const Tensor result = walk_.computes() ? ops::compress(x.tensor, tensor(1), axis) : Tensor();
    Type kept = x.type();
    kept.shape[axis] = size_of(result, axis);
    return {hold(std::move(kept), result)};
  }

  std::vector<Held> unique() const {
    auto [x, axis] = sliced_input();
    const std::vector<Tensor> results = walk_.computes()
                                            ? ops::unique(x.tensor, axis, dynamic_.form.sorted)
                                            : std::vector<Tensor>(4);
    Type kept = x.type();
    const Dim count = size_of(results[0], axis);
    const Dim length = std::exchange(kept.shape[axis], count);
    return {hold(std::move(kept), results[0]), hold({DType::kInt64, {count}}, results[1]),
            hold({DType::kInt64, {length}}, results[2]),
            hold({DType::kInt64, {count}}, results[3])};
  }

  std::vector<Held> suppress() const {
    expect(0, DType::kFloat32, 3, "boxes");
    expect(1, DType::kFloat32, 3, "scores");
    Tensor result;
    if (walk_.computes()) {
      const std::optional<double> least_score = number(4);
      const double most = number(2).value_or(0);
      result = ops::non_max_suppression(
          tensor(0), tensor(1),
          {.most_per_class = most > 0 ? static_cast<int64_t>(std::min(most, 0x1p62)) : 0,
           .overlap = static_cast<float>(number(3).value_or(0)),
           .has_least_score = least_score.has_value(),
           .least_score = static_cast<float>(least_score.value_or(0)),
           .centred_boxes = dynamic_.form.centred_boxes});
    }
    return {hold({DType::kInt64, {size_of(result, 0), 3}}, result)};
  }

 private:
  const Type& type(size_t index) const {
    if (inputs_[index].fact == nullptr) fail<ModelError>("its input {} is missing", index);
    return inputs_[index].type();
  }

  Tensor tensor(size_t index) const { return walk_.symbols().tensor_of(inputs_[index]); }

  void expect(size_t index, DType dtype, size_t rank, std::string_view role) const {
    if (type(index).dtype == dtype && type(index).shape.size() == rank) return;
    fail<ModelError>("its {} must be {} of rank {}, not {}", role, dtype_name(dtype), rank,
                     type(index).to_string());
  }

  std::optional<double> number(size_t index) const {
    if (index >= inputs_.size() || inputs_[index].fact == nullptr) return std::nullopt;
    const std::vector<double> numbers = to_doubles(tensor(index));
    if (numbers.size() > 1) fail<InputError>("its input {} must be a scalar", index);
    return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
  }

  Dim size_of(const Tensor& result, int axis) const {
    return walk_.symbols().fresh(dynamic_.node.name, axis,
                                 walk_.computes() ? result.shape()[axis] : 1);
  }

  // The first input with the axis to work along. Without one in the node, it is flattened.
  std::pair<Held, int> sliced_input() const {
    const Type& whole = type(0);
    const Tensor x = walk_.computes() ? tensor(0) : Tensor();
    if (const std::optional<int64_t> axis = dynamic_.form.axis) {
      return {hold(whole, x), onnx::checked_axis(*axis, static_cast<int>(whole.shape.size()))};
    }
    return {
        hold({whole.dtype, {product(whole.shape)}}, walk_.computes() ? x.reshaped({x.size()}) : x),
        0};
  }

  Walk& walk_;
  const Dynamic& dynamic_;
  std::span<const Held> inputs_;
};

std::vector<Held> run_on_numbers(Walk& walk, const Dynamic& dynamic, std::span<const Held> inputs) {
  const Sizer sizer(walk, dynamic, inputs);
  switch (dynamic.form.kind) {
    case Kind::kNonZero:
      return sizer.nonzero();
    case Kind::kCompress:
      return sizer.compress();
    case Kind::kUnique:
      return sizer.unique();
    default:
      return sizer.suppress();
  }
}

}  // namespace

std::vector<Held> run_data_sized(Walk& walk, const Dynamic& dynamic, std::span<const Held> inputs) {
  expect_tensors(inputs);
  const Held& x = inputs[0];
  if (x.fact == nullptr || x.type().dtype != DType::kString || !walk.computes() ||
      dynamic.form.kind == Kind::kSuppression) {
    return run_on_numbers(walk, dynamic, inputs);
  }
  ops::StringCodes codes;
  std::vector<Held> coded(inputs.begin(), inputs.end());
  coded[0] = hold(x.type(), codes.encode_in_order(walk.symbols().tensor_of(x)));
  std::vector<Held> outputs = run_on_numbers(walk, dynamic, coded);
  if (outputs[0].type().dtype == DType::kString)
    outputs[0].tensor = codes.decode(outputs[0].tensor);
  return outputs;
}

}  // namespace ridgeline::flow
