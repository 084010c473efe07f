// Runs the operators on strings, and makes a symbol of each size that they leave open.
#include "formats/onnx/eager.h"

#include <fmt/core.h>

#include <utility>

#include "api/flow/walk.h"
#include "base/fail.h"

namespace ridgeline::flow {

NodeRunner eager_runner(const onnx::FileNode& node) {
  return [&node, eager = onnx::read_eager(node)](Walk& walk, std::span<const Held> inputs) {
    expect_tensors(inputs);
    std::vector<Type> types;
    std::vector<Tensor> tensors;
    for (const Held& input : inputs) {
      if (input.fact == nullptr) fail<ModelError>("its input {} is missing", types.size());
      types.push_back(input.type());
      if (walk.computes()) tensors.push_back(walk.symbols().tensor_of(input));
    }
    types = eager.infer(types);
    tensors = walk.computes() ? eager.evaluate(tensors) : std::vector<Tensor>(types.size());
    std::vector<Held> outputs;
    for (size_t i = 0; i < types.size(); ++i) {
      Shape& shape = types[i].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] != onnx::open_size()) continue;
        shape[axis] = walk.symbols().fresh(fmt::format("{}:{}", node.name, i), axis,
                                           walk.computes() ? tensors[i].shape()[axis] : 1);
      }
      outputs.push_back(hold(std::move(types[i]), tensors[i]));
    }
    return outputs;
  };
}

}  // namespace ridgeline::flow
