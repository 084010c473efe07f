#include "formats/onnx/import.h"

#include <gmock/gmock.h>

#include "formats/onnx/protos.h"
#include "formats/onnx/reader.h"
#include "graph/verify.h"
#include "support/tensors.h"

namespace ridgeline::onnx {
namespace {

using namespace testing::proto;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Property;
using testing::random_floats;
using ::testing::Throws;

std::string matrix() { return input("x", DType::kFloat32, {"n", "6"}); }

Graph imported(const std::string& graph, const ImportOptions& options = {}) {
  Graph result = import_graph(parse_model(model(graph)), options);
  verify(result);
  return result;
}

std::string operators_of(const Graph& graph) {
  std::string names;
  for (const Node* node : graph.nodes())
    names += (names.empty() ? "" : " ") + std::string(node->op->name);
  return names;
}

std::string result_of(const Graph& graph) { return graph.outputs()[0].value->type.to_string(); }

TEST(OnnxImport, SpellsOperatorsPlainly) {
  const std::string sources = matrix() + initializer("w", random_floats({6, 6}, 1)) +
                              initializer("b", random_floats({6}, 2)) +
                              initializer("s", random_floats({}, 3));
  const std::vector<std::pair<std::string, std::string>> cases = {
      {node("Relu", {"x"}, "y"), "Max"},
      {node("Clip", {"x", "s", "s"}, "y"), "Max Min"},
      {node("Gemm", {"x", "w", "b"}, "y", attribute("transB", 1)), "Transpose MatMul Add"},
      {node("Softmax", {"x"}, "y"), "Softmax"},
      {node("LayerNormalization", {"x", "b", "b"}, "y"), "LayerNorm"},
      {node("Dropout", {"x"}, "y"), ""},
  };
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(operators_of(imported(sources + text)), expected);
}

TEST(OnnxImport, ShapeArithmeticLeavesNoNodes) {
  const Graph graph = imported(
      matrix() + integers("rest", {-1, 2}) + node("Shape", {"x"}, "s", attribute("end", 1)) +
      node("Concat", {"s", "rest"}, "t", attribute("axis", 0)) + node("Reshape", {"x", "t"}, "y"));
  EXPECT_EQ(operators_of(graph), "Reshape");
  EXPECT_EQ(result_of(graph), "float32[n, 3, 2]");
}

TEST(OnnxImport, SlicesKeepSizesSimple) {
  const auto sliced = [](int64_t start, int64_t end) {
    return result_of(imported(matrix() + integers("a", {start}) + integers("b", {end}) +
                              node("Slice", {"x", "a", "b"}, "y")));
  };
  EXPECT_EQ(sliced(0, INT64_MAX), "float32[n, 6]");
  EXPECT_EQ(sliced(1, INT32_MAX), "float32[n - 1, 6]");
  EXPECT_EQ(sliced(0, -1), "float32[n - 1, 6]");
  EXPECT_EQ(sliced(-1, INT64_MAX), "float32[1, 6]");
}

TEST(OnnxImport, AChoiceOnASymbolIsAnAssumption) {
  const std::string text = matrix() + node("Squeeze", {"x"}, "y");
  const Graph graph = imported(text);
  EXPECT_EQ(result_of(graph), "float32[n, 6]");
  EXPECT_TRUE(graph.assumptions().hold({{"n", 2}}));
  EXPECT_FALSE(graph.assumptions().hold({{"n", 1}}));
  EXPECT_EQ(result_of(imported(text, {.shapes = {{"x", {1, 6}}}})), "float32[6]");
}

TEST(OnnxImport, AsksForTheInputsThatDecideAShape) {
  const std::string text = matrix() + input("k", DType::kInt64, {"2"}) + node("Shape", {"x"}, "s") +
                           node("Mul", {"s", "k"}, "t") + node("ConstantOfShape", {"t"}, "y");
  EXPECT_THAT([&] { imported(text); },
              Throws<NeedsInputs>(Property(&NeedsInputs::values, ElementsAre("k"))));
  const Graph graph = imported(text, {.values = {{"k", Tensor::of<int64_t>({2}, {2, 1})}}});
  EXPECT_EQ(result_of(graph), "float32[2*n, 6]");
  EXPECT_EQ(graph.inputs().size(), 1);
}

TEST(OnnxImport, AsksForShapesWhereSymbolsDoNotDo) {
  const std::string through_floats =
      matrix() + node("Shape", {"x"}, "s") + node("Cast", {"s"}, "f", attribute("to", 1)) +
      node("Sqrt", {"f"}, "r") + node("Cast", {"r"}, "t", attribute("to", 7)) +
      node("ConstantOfShape", {"t"}, "y");
  const std::string unranked = input("x", DType::kFloat32, {}) + node("Abs", {"x"}, "y");
  for (const std::string& text : {through_floats, unranked}) {
    EXPECT_THAT([&] { imported(text); },
                Throws<NeedsInputs>(Property(&NeedsInputs::values, IsEmpty())));
  }
  EXPECT_EQ(result_of(imported(through_floats, {.shapes = {{"x", {9, 6}}}})), "float32[3, 2]");
  EXPECT_EQ(result_of(imported(unranked, {.shapes = {{"x", {9, 6}}}})), "float32[9, 6]");
}

TEST(OnnxImport, KeepsTheFilesNames) {
  const std::string text =
      matrix() + node("Abs", {"x"}, "a", bytes(3, "first")) + node("Identity", {"a"}, "y");
  const Graph graph = imported(text);
  EXPECT_THAT(graph.first_node()->origins, ElementsAre("first"));
  EXPECT_EQ(graph.outputs()[0].name, "y");
  EXPECT_EQ(graph.outputs()[0].value->name, "a");
  EXPECT_THROW(imported(text, {.outputs = std::vector<std::string>{"z"}}), InputError);
}

TEST(OnnxImport, TakesALongChainInReverseOrder) {
  constexpr int kLength = 20'000;
  std::string text = matrix() + node("Abs", {"1"}, "y");
  for (int i = 1; i < kLength; ++i) {
    text += node("Neg", {i + 1 < kLength ? std::to_string(i + 1) : "x"}, std::to_string(i));
  }
  EXPECT_EQ(imported(text).nodes().size(), kLength);
}

}  // namespace
}  // namespace ridgeline::onnx
