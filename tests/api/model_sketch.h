// Small ONNX models for the tests of compiling, and a folder to compile them into.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "formats/onnx/writer.h"
#include "ridgeline/session.h"
#include "support/tensors.h"

namespace ridgeline::testing {

class ModelSketch {
 public:
  using Attributes = std::vector<std::pair<std::string, onnx::FileAttribute::Content>>;

  void input(const std::string& name, Shape shape, DType dtype = DType::kFloat32,
             Type::Kind kind = Type::Kind::kTensor) {
    graph_.inputs.push_back({name, {dtype, std::move(shape), true, kind}});
  }

  void weight(const std::string& name, Sizes shape) {
    const auto seed = static_cast<uint32_t>(graph_.initializers.size());
    graph_.initializers.push_back({name, Constant::of(random_floats(std::move(shape), seed))});
  }

  // The node has the name of its output. A type with a dot has a domain.
  void node(const std::string& output, const std::string& op, std::vector<std::string> inputs,
            const Attributes& attributes = {}) {
    const size_t dot = op.rfind('.');
    onnx::FileNode& node = graph_.nodes.emplace_back(
        onnx::FileNode{.name = output,
                       .type = op.substr(dot + 1),
                       .domain = dot == std::string::npos ? "" : op.substr(0, dot),
                       .opset = 18,
                       .inputs = std::move(inputs),
                       .outputs = {output}});
    for (const auto& [name, content] : attributes) {
      node.attributes.push_back(
          {name, "", std::make_shared<onnx::FileAttribute::Content>(content)});
    }
  }

  ModelBytes finish(const std::vector<std::string>& outputs) {
    for (const std::string& name : outputs) graph_.outputs.push_back({name});
    return {onnx::write_model(graph_, "sketch")};
  }

 private:
  onnx::FileGraph graph_;
};

// It has a plain table, merged and transposed weights, one that folding changes, and views.
inline ModelBytes small_network() {
  ModelSketch model;
  model.input("ids", {Dim::symbol("n")}, DType::kInt64);
  model.input("image", {Dim::symbol("batch"), 8, 6, 6});
  model.weight("table", {40, 32});
  model.weight("wq", {32, 40});
  model.weight("wk", {40, 32});
  model.weight("filters", {18, 8, 3, 3});
  model.weight("scale", {18, 1, 1});
  model.node("x", "Gather", {"table", "ids"});
  model.node("q", "MatMul", {"x", "wq"});
  model.node("wk_t", "Transpose", {"wk"});
  model.node("k", "MatMul", {"x", "wk_t"});
  model.node("k_t", "Transpose", {"k"});
  model.node("scores", "MatMul", {"q", "k_t"});
  model.node("y", "Softmax", {"scores"});
  model.node("features", "Conv", {"image", "filters"}, {{"pads", Sizes{1, 1, 1, 1}}});
  model.node("scaled", "Mul", {"features", "scale"});
  model.node("z", "Tanh", {"scaled"});
  return model.finish({"y", "z"});
}

class InFolder : public ::testing::Test {
 protected:
  InFolder() { std::filesystem::create_directory(folder_); }
  ~InFolder() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ = std::filesystem::temp_directory_path() /
                                        ("ridgeline-" + std::to_string(std::random_device()()));
  const std::filesystem::path path_ = folder_ / "model_ctx.onnx";
};

inline bool have_same_bits(const TensorMap& actual, const TensorMap& expected) {
  return std::ranges::equal(actual, expected, [](const auto& a, const auto& b) {
    return a.first == b.first && has_same_bits(a.second, b.second);
  });
}

}  // namespace ridgeline::testing
