#include "ops/indexing.h"

#include <cstring>
#include <utility>

#include "base/dtype.h"
#include "base/elements.h"
#include "base/view.h"
#include "ops/rules.h"

namespace ridgeline::ops {
namespace {

const Shape& index_shape(const Node& node) {
  const Value& indices = *node.inputs[1];
  if (indices.dtype() != DType::kInt32 && indices.dtype() != DType::kInt64) {
    fail<ModelError>("expected int32 or int64 indices, but got {}", dtype_name(indices.dtype()));
  }
  return indices.shape();
}

// Fills the output in order with blocks of the data, each of `length` elements.
class BlockCopier {
 public:
  BlockCopier(const Evaluation& call, int64_t length)
      : from_(static_cast<const std::byte*>(call.inputs[0].data())),
        to_(static_cast<std::byte*>(call.outputs[0].mutable_data())),
        bytes_(length * dtype_size(call.inputs[0].dtype())) {}

  void append(int64_t block) {
    std::memcpy(to_, from_ + block * bytes_, bytes_);
    to_ += bytes_;
  }

 private:
  const std::byte* from_;
  std::byte* to_;
  size_t bytes_;
};

std::vector<Type> infer_gather(const Node& node, Assumptions& /*assumptions*/) {
  const Shape& indices = index_shape(node);
  Shape shape = node.inputs[0]->shape();
  const auto place = shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis_of(node)));
  shape.insert(place, indices.begin(), indices.end());
  return {{node.inputs[0]->dtype(), shape}};
}

void evaluate_gather(const Evaluation& call) {
  const Sizes& shape = call.inputs[0].shape();
  const auto axis = static_cast<size_t>(call.attributes.integer("axis"));
  const Sizes indices = to_integers(call.inputs[1]);
  const int64_t outer = count_between(shape, 0, axis);
  BlockCopier out(call, count_between(shape, axis + 1, shape.size()));
  for (int64_t i = 0; i < outer; ++i) {
    for (const int64_t index : indices) {
      out.append(i * shape[axis] + checked_index(index, shape[axis]));
    }
  }
}

std::vector<Type> infer_gather_elements(const Node& node, Assumptions& assumptions) {
  const Shape& data = node.inputs[0]->shape();
  const Shape& indices = index_shape(node);
  const size_t axis = axis_of(node);
  bool fits = indices.size() == data.size();
  for (size_t i = 0; fits && i < data.size(); ++i) {
    fits = i == axis || assumptions.at_most(indices[i], data[i]);
  }
  if (!fits) {
    fail<ModelError>("expected indices that fit in {} on every axis but {}, but got {}",
                     format_shape(data), axis, format_shape(indices));
  }
  return {{node.inputs[0]->dtype(), indices}};
}

void evaluate_gather_elements(const Evaluation& call) {
  const Sizes& shape = call.inputs[0].shape();
  const auto axis = static_cast<size_t>(call.attributes.integer("axis"));
  Sizes strides = row_major_strides(shape);
  const int64_t index_stride = std::exchange(strides[axis], 0);
  const LoopNest nest = LoopNest::merged(call.inputs[1].shape(), {&strides, 1});
  const Sizes indices = to_integers(call.inputs[1]);
  BlockCopier out(call, 1);
  auto index = indices.begin();
  for (int64_t row = 0; index != indices.end(); ++row) {
    const int64_t start = nest.row_offset(0, row);
    for (int64_t i = 0; i < nest.row_length(); ++i) {
      out.append(start + i * nest.strides[0].back() +
                 checked_index(*index++, shape[axis]) * index_stride);
    }
  }
}

std::vector<Type> infer_gather_nd(const Node& node, Assumptions& assumptions) {
  const Shape& data = node.inputs[0]->shape();
  Shape shape = index_shape(node);
  const int64_t batch = node.attributes.integer("batch_dims");
  if (batch < 0 || batch >= std::ssize(shape) || batch >= std::ssize(data)) {
    fail<ModelError>("expected batch_dims below the ranks of both inputs, but got {}", batch);
  }
  const Dim depth = shape.back();
  shape.pop_back();
  if (!depth.is_constant()) {
    fail<UnsupportedError>("the last size of the indices, {}, decides the result's rank; fix it",
                           depth.to_string());
  }
  if (depth.constant() < 1 || depth.constant() > std::ssize(data) - batch) {
    fail<ModelError>("expected indices of 1 to {} coordinates, but got {}",
                     std::ssize(data) - batch, depth.constant());
  }
  for (int64_t i = 0; i < batch; ++i) {
    shape[i] = same_size(data[i], shape[i], "the batch sizes", assumptions);
  }
  shape.insert(shape.end(), data.begin() + batch + depth.constant(), data.end());
  return {{node.inputs[0]->dtype(), shape}};
}

void evaluate_gather_nd(const Evaluation& call) {
  const Sizes& shape = call.inputs[0].shape();
  const Sizes& layout = call.inputs[1].shape();
  const auto first = static_cast<size_t>(call.attributes.integer("batch_dims"));
  const size_t end = first + layout.back();
  const int64_t picks = count_between(layout, first, layout.size() - 1);
  const Sizes indices = to_integers(call.inputs[1]);
  BlockCopier out(call, count_between(shape, end, shape.size()));
  auto index = indices.begin();
  for (int64_t batch = 0; index != indices.end(); ++batch) {
    for (int64_t pick = 0; pick < picks; ++pick) {
      int64_t block = batch;
      for (size_t axis = first; axis < end; ++axis) {
        block = block * shape[axis] + checked_index(*index++, shape[axis]);
      }
      out.append(block);
    }
  }
}

constexpr Op gather(std::string_view name, decltype(Op::infer) infer,
                    decltype(Op::evaluate) evaluate) {
  return {.name = name,
          .min_inputs = 2,
          .max_inputs = 2,
          .infer = infer,
          .evaluate = evaluate,
          .track = [](const Node& node) { return track_movement(node, 1); },
          .elements_read = picked_elements};
}

}  // namespace

constinit const Op kGather = gather("Gather", infer_gather, evaluate_gather);
constinit const Op kGatherElements =
    gather("GatherElements", infer_gather_elements, evaluate_gather_elements);
constinit const Op kGatherND = gather("GatherND", infer_gather_nd, evaluate_gather_nd);

void fail_index(int64_t index, int64_t size) {
  if (size == 0) fail<InputError>("the index {} is out of range for an empty axis", index);
  fail<InputError>("the index {} is out of range for an axis of size {}; give one from {} to {}",
                   index, size, -size, size - 1);
}

}  // namespace ridgeline::ops
