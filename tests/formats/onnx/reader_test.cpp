#include "formats/onnx/reader.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "base/limits.h"
#include "formats/onnx/import.h"
#include "formats/onnx/protos.h"
#include "graph/verify.h"
#include "support/tensors.h"

namespace ridgeline::onnx {
namespace {

using namespace testing::proto;
using ::testing::ElementsAre;
using testing::has_same_bits;
using ::testing::HasSubstr;
using testing::random_floats;
using ::testing::ThrowsMessage;

class OnnxFile : public ::testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  const std::filesystem::path& write(const std::string& contents) {
    std::ofstream(path_, std::ios::binary) << contents;
    return path_;
  }

  Constant::Pointer load_output(const std::string& graph) {
    return import_graph(read_model(write(model(graph)))).outputs()[0].value->constant;
  }

  const std::filesystem::path path_ =
      ::testing::TempDir() + "ridgeline-" + std::to_string(getpid()) + ".onnx";
};

TEST_F(OnnxFile, LargeTensorsAreAlignedAndOutliveTheModelAndItsFile) {
  const Tensor weight = random_floats({5000}, 1);
  for (size_t shift = 0; shift < sizeof(float); ++shift) {
    const Constant::Pointer constant =
        load_output(bytes(2, std::string(shift, 'g')) + initializer("y", weight));
    std::filesystem::remove(path_);
    for (int pass = 0; pass < 2; ++pass) {  // The first gives its pages back.
      const Tensor tensor = constant->evaluate();
      EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % alignof(float), 0);
      EXPECT_TRUE(has_same_bits(tensor, weight));
    }
  }
}

TEST_F(OnnxFile, OverwritingItLosesOnlyLargeTensors) {
  const Tensor bias = random_floats({5}, 2);
  const auto loaded =
      read_model(write(model(initializer("y", random_floats({5000}, 1)) + initializer("b", bias))));
  write("");
  const Graph graph = import_graph(loaded, {.outputs = std::vector<std::string>{"b", "y"}});
  EXPECT_TRUE(has_same_bits(graph.outputs()[0].value->constant->evaluate(), bias));
  EXPECT_THAT([&] { graph.outputs()[1].value->constant->evaluate(); },
              ThrowsMessage<ModelError>(HasSubstr("overwritten")));
}

TEST_F(OnnxFile, TensorsMayComeUnpackedOrInPieces) {
  const std::string one("\0\0\x80\x3f", 4);
  const std::string unpacked = '\x25' + one;
  const std::string floats = number(1, 3) + number(2, 1) + unpacked + bytes(4, one + one);
  EXPECT_THAT(read_tensor(write(floats)).values<float>(), ElementsAre(1, 1, 1));
  const std::string shorts = bytes(1, "\2") + number(2, 5) + number(5, -3) + bytes(5, "\7");
  EXPECT_THAT(read_tensor(write(shorts)).values<int16_t>(), ElementsAre(-3, 7));
  const std::string bools = number(1, 2) + number(2, 9) + bytes(9, {'\0', '\xff'});
  EXPECT_THAT(read_tensor(write(bools)).values<bool>(), ElementsAre(false, true));
  EXPECT_THROW(read_tensor(write(floats + unpacked)), InputError);
}

TEST(OnnxReader, LimitsTheNestingOfSubgraphs) {
  std::string graph;
  for (int depth = 0; depth < kMaxModelNesting; ++depth) {
    graph = node("If", {}, "y", graph_attribute("then_branch", graph));
  }
  EXPECT_THAT([&] { import_graph(parse_model(model(graph))); },
              ThrowsMessage<ModelError>(HasSubstr("node 'If_0' (If): its input 0 is missing")));
  graph = node("If", {}, "y", graph_attribute("then_branch", graph));
  EXPECT_THAT([&] { parse_model(model(graph)); },
              ThrowsMessage<ModelError>(HasSubstr("nest deeper")));
}

// Short names and small tensors, so that most damage hits the structure.
std::string varied_model() {
  const std::string function = bytes(1, "F") + bytes(4, "p") + bytes(5, "q") +
                               bytes(7, bytes(4, "Elu") + bytes(1, "p") + bytes(2, "q"));
  return bytes(25, function) +
         model(input("x", DType::kFloat32, {"n", "2", "h", "6"}) +
               initializer("w", random_floats({2, 1, 2, 2}, 1)) +
               initializer("v", random_floats({2}, 2)) + integers("i", {1}) + integers("j", {-1}) +
               integers("k", {0, 0, 1, 0, 0, 0, 0, -1}) + integers("l", {0, 2, -1}) +
               node("Conv", {"x", "w", "v"}, "a",
                    attribute("group", 2) + list_attribute("strides", {2, 1})) +
               node("Pad", {"a", "k"}, "b") +
               node("MaxPool", {"b"}, "c",
                    list_attribute("kernel_shape", {1, 2}) + attribute("ceil_mode", 1)) +
               node("Reshape", {"c", "l"}, "d") + node("Slice", {"d", "i", "j", "j"}, "e") +
               node("Transpose", {"e"}, "f", list_attribute("perm", {0, 2, 1})) +
               node("LayerNormalization", {"f", "v"}, "g", attribute("axis", 2)) +
               node("Shape", {"g"}, "m", attribute("start", 1)) + node("Expand", {"v", "m"}, "o") +
               node("Gather", {"o", "j"}, "r", attribute("axis", 1)) + node("F", {"r"}, "s") +
               node("ReduceL2", {"s", "i"}, "y", attribute("keepdims", 0)));
}

bool imports(const std::string& contents) {
  Graph graph;
  try {
    graph = import_graph(parse_model(contents));
  } catch (const Error&) {
    return false;
  }
  verify(graph);
  return true;
}

TEST(OnnxReader, RefusesEveryTruncation) {
  const std::string whole = varied_model();
  ASSERT_TRUE(imports(whole));
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(parse_model(whole.substr(0, size)), ModelError) << size;
  }
}

TEST(OnnxReader, DamageGivesAnErrorOrASoundGraph) {
  constexpr int kRounds = 5000;
  const std::string whole = varied_model();
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    std::string damaged = whole;
    for (int flip = 0; flip <= round % 2; ++flip) {
      char& byte = damaged[random() % damaged.size()];
      byte = static_cast<char>(byte ^ (1 << (random() % 8)));
    }
    accepted += imports(damaged) ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kRounds);
}

}  // namespace
}  // namespace ridgeline::onnx
