// Runs the sequence operators that could not be dissolved when their segment was planned.
#include <algorithm>
#include <utility>

#include "api/flow/walk.h"
#include "base/elements.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/sequences.h"
#include "ops/pieces.h"

namespace ridgeline::flow {
namespace {

// A tensor that is like the hint in type. A size is taken for granted only where it is the hint's
// constant, so one plan serves items of all sizes. Without a tensor, the sizes are the hint's.
Held hold_like(Walk& walk, const Type& hint, const Tensor& tensor, const std::string& owner) {
  if (tensor.is_none()) {
    walk.guess();
    if (!hint.has_rank) fail<InputError>("only a run can tell the rank of its sequence's items");
  }
  const Sizes sizes =
      tensor.is_none() ? evaluate(hint.shape, walk.symbols().bindings()) : tensor.shape();
  Shape shape = to_shape(sizes);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (hint.shape.size() == shape.size() && hint.shape[axis] == shape[axis]) continue;
    shape[axis] = walk.symbols().fresh(owner, axis, sizes[axis]);
  }
  return hold({hint.dtype, std::move(shape)}, tensor);
}

Sequence grown(const Walk& walk, const Sequence& sequence, size_t index, Tensor item) {
  Sequence longer = sequence.inserted(index, std::move(item));
  walk.expect_growth("sequence's items", sequence.bytes(), longer.bytes(), longer.items().size());
  return longer;
}

// The shape of the items joined along the axis, which they either have or get.
Sizes joined_sizes(std::span<const Tensor> items, int axis, bool is_new) {
  const auto across = [&](Sizes sizes) {
    if (!is_new && axis < std::ssize(sizes)) sizes[axis] = 0;
    return sizes;
  };
  Sizes sizes = across(items[0].shape());
  int64_t length = 0;
  for (const Tensor& item : items) {
    if (across(item.shape()) != sizes) {
      fail<InputError>("it cannot join the shapes {} and {} along {}axis {}; give them equal sizes",
                       format_sizes(items[0].shape()), format_sizes(item.shape()),
                       is_new ? "a new " : "", axis);
    }
    length = std::min(length + (is_new ? 1 : item.shape()[axis]), kMaxElements + 1);
  }
  if (is_new) sizes.insert(sizes.begin() + axis, 0);
  sizes[axis] = length;
  return sizes;
}

// One run of a node.
class SequenceCall {
 public:
  struct Form {
    int64_t axis = 0;
    bool flag = false;  // "keepdims" or "new_axis".
  };

  SequenceCall(Walk& walk, const onnx::FileNode& node, Form form, std::span<const Held> inputs)
      : walk_(walk), node_(node), form_(form), inputs_(inputs) {}

  Held length() const {
    const int64_t count = std::ssize(sequence().items());
    return hold({DType::kInt64}, walk_.computes() ? Tensor::of<int64_t>({}, {count}) : Tensor());
  }

  Held at() const {
    const std::span<const Tensor> items = sequence().items();
    const size_t place = index(1, false);
    return hold_like(walk_, type(0), walk_.computes() ? items[place] : Tensor(), node_.name);
  }

  Held insert() const {
    const size_t place = index(2, true);
    onnx::expect_item(type(1), type(0).dtype);
    if (!walk_.computes()) return hold_sequence(type(1));
    return hold_sequence(type(1), grown(walk_, sequence(), place, tensor(1)));
  }

  Held erase() const {
    const size_t place = index(1, false);
    return walk_.computes() ? hold_sequence(type(0), sequence().erased(place)) : inputs_[0];
  }

  Held split() const {
    onnx::expect_item(type(0), type(0).dtype);
    Type item = type(0);
    const int axis = onnx::checked_axis(form_.axis, static_cast<int>(item.shape.size()));
    const bool keeps_axis = has(1) || form_.flag;
    if (has(1)) onnx::expect_positions(type(1));
    item.shape[axis] = has(1) ? walk_.symbols().fresh(node_.name, axis, 1) : 1;
    if (!keeps_axis) item.shape.erase(item.shape.begin() + axis);
    if (!walk_.computes()) return hold_sequence(std::move(item));
    const Sizes lengths = has(1) ? to_integers(tensor(1)) : Sizes{1};
    return hold_sequence(std::move(item),
                         has(1) && !type(1).shape.empty()
                             ? split_by(tensor(0), axis, lengths)
                             : split_every(tensor(0), axis, lengths[0], keeps_axis));
  }

  Held concat() const {
    const std::span<const Tensor> items = sequence().items();
    if (walk_.computes() && items.empty()) {
      fail<InputError>("its sequence is empty, so the result has no shape; give it an item");
    }
    Type joined = hold_like(walk_, type(0), items.empty() ? Tensor() : items[0], node_.name).type();
    const auto rank = static_cast<int>(joined.shape.size()) + (form_.flag ? 1 : 0);
    if (rank > kMaxRank) fail<ModelError>("its result is past the limit of rank");
    const int axis = onnx::checked_axis(form_.axis, rank);
    Tensor result;
    if (walk_.computes()) {
      result = ops::join_pieces(items, axis, joined.dtype, joined_sizes(items, axis, form_.flag));
    }
    if (form_.flag) joined.shape.insert(joined.shape.begin() + axis, 1);
    joined.shape[axis] = walk_.symbols().fresh(node_.name + ".length", 0,
                                               walk_.computes() ? result.shape()[axis] : 1);
    return hold(std::move(joined), result);
  }

 private:
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input].fact != nullptr; }

  const Type& type(size_t input) const {
    if (!has(input)) fail<ModelError>("its input {} is missing", input);
    return inputs_[input].type();
  }

  Tensor tensor(size_t input) const { return walk_.symbols().tensor_of(inputs_[input]); }

  const Sequence& sequence() const {
    onnx::expect_sequence(type(0));
    return inputs_[0].sequence;
  }

  // What the position in that input means; without one, the end.
  size_t index(size_t input, bool inserts) const {
    const int64_t count = std::ssize(sequence().items());
    if (has(input)) onnx::expect_positions(type(input));
    if (!walk_.computes()) return 0;
    const Sizes position = has(input) ? to_integers(tensor(input)) : Sizes{inserts ? count : -1};
    if (position.size() != 1) fail<InputError>("its position must be a scalar");
    const std::optional<int64_t> place = onnx::item_index(position[0], count, inserts);
    if (!place) {
      fail<InputError>("position {} is out of range for a sequence of {}", position[0], count);
    }
    return *place;
  }

  Walk& walk_;
  const onnx::FileNode& node_;
  Form form_;
  std::span<const Held> inputs_;
};

// The type of a result of a body that never ran.
Type unmapped_type(Walk& walk, const Dynamic& node, std::span<const Held> inputs, size_t output) {
  Type type{.dtype = node.bodies[0]->model().signature.outputs[output].type.dtype,
            .has_rank = false};
  if (type.dtype != DType::kUndefined) return type;
  // The type alone is wanted, and any rank will do for most bodies.
  std::vector<Held> samples(inputs.begin(), inputs.end());
  for (size_t i = 0; i < node.form.operands; ++i) {
    Type hint = samples[i].type();
    if (!hint.is_sequence()) continue;
    hint.has_rank = true;
    samples[i] = hold_like(walk, hint, {}, fmt::format("{}:{}", node.node.name, i));
  }
  type.dtype = walk.foresee(*node.bodies[0], std::move(samples))[output].type().dtype;
  return type;
}

}  // namespace

NodeRunner sequence_runner(const onnx::FileNode& node) {
  onnx::NodeAttributes attributes(node);
  onnx::Expansion& reader = attributes.reader();
  const auto runner = [&](Held (SequenceCall::*run)() const, size_t least, size_t most,
                          SequenceCall::Form form = {}) -> NodeRunner {
    attributes.check_complete(least, most, 1);
    return [&node, run, form](Walk& walk, std::span<const Held> inputs) {
      return std::vector{(SequenceCall(walk, node, form, inputs).*run)()};
    };
  };
  if (node.type == "SequenceLength") return runner(&SequenceCall::length, 1, 1);
  if (node.type == "SequenceAt") return runner(&SequenceCall::at, 2, 2);
  if (node.type == "SequenceInsert") return runner(&SequenceCall::insert, 2, 3);
  if (node.type == "SequenceErase") return runner(&SequenceCall::erase, 1, 2);
  if (node.type == "SplitToSequence") {
    return runner(&SequenceCall::split, 1, 2,
                  {reader.integer("axis", 0), reader.flag("keepdims", true)});
  }
  return runner(&SequenceCall::concat, 1, 1, {reader.integer("axis"), reader.flag("new_axis")});
}

std::vector<Held> run_sequence_map(Walk& walk, const Dynamic& dynamic,
                                   std::span<const Held> inputs) {
  const std::span<const Held> operands = inputs.first(dynamic.form.operands);
  if (!std::ranges::all_of(operands, [](const Held& x) { return x.fact != nullptr; })) {
    fail<ModelError>("one of its inputs is left out");
  }
  onnx::expect_sequence(operands[0].type());
  const size_t count = operands[0].sequence.items().size();
  for (const Held& operand : operands) {
    if (!operand.type().is_sequence() || operand.sequence.items().size() == count) continue;
    fail<InputError>("it maps sequences of the lengths {} and {}; give them one length", count,
                     operand.sequence.items().size());
  }
  std::vector<Held> outputs(dynamic.node.outputs.size());
  for (size_t item = 0; item < (walk.computes() ? count : 1); ++item) {
    walk.check_interrupt();
    std::vector<Held> samples(inputs.begin(), inputs.end());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!operands[i].type().is_sequence()) continue;
      samples[i] = hold_like(walk, operands[i].type(),
                             walk.computes() ? operands[i].sequence.items()[item] : Tensor(),
                             fmt::format("{}:{}", dynamic.node.name, i));
    }
    const std::vector<Held> results = walk.run(*dynamic.bodies[0], std::move(samples));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Type& type = results[i].type();
      onnx::expect_item(type, item == 0 ? type.dtype : outputs[i].type().dtype);
      outputs[i] = hold_sequence(type, walk.computes() ? grown(walk, outputs[i].sequence, item,
                                                               walk.symbols().tensor_of(results[i]))
                                                       : Sequence());
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].fact == nullptr)
      outputs[i] = hold_sequence(unmapped_type(walk, dynamic, inputs, i));
  }
  return outputs;
}

}  // namespace ridgeline::flow
