// The public API from C++, where the sanitizers see it. tests/python covers its messages.
#include <gmock/gmock.h>

#include <future>
#include <protozero/pbf_writer.hpp>

#include "ridgeline/ridgeline.h"
#include "support/tensors.h"

namespace ridgeline {
namespace {

using ::testing::ElementsAre;
using testing::has_same_bits;
using ::testing::HasSubstr;
using testing::random_floats;
using ::testing::ThrowsMessage;

// The field numbers here and below are those of onnx.proto.
void declare_vector(protozero::pbf_writer& graph, int field, const char* name, DType dtype,
                    const char* size) {
  protozero::pbf_writer info(graph, field);
  info.add_string(1, name);
  protozero::pbf_writer type(info, 2);
  protozero::pbf_writer tensor(type, 1);
  tensor.add_int32(1, static_cast<int>(dtype));
  protozero::pbf_writer shape(tensor, 2);
  protozero::pbf_writer(shape, 1).add_string(2, size);
}

// y = op(float32 a[n], b[m])
ModelBytes binary_model(const char* op, DType b_type = DType::kFloat32) {
  ModelBytes file;
  protozero::pbf_writer model(file.bytes);
  model.add_int64(1, 10);
  protozero::pbf_writer(model, 8).add_int64(2, 21);
  {
    protozero::pbf_writer graph(model, 7);
    declare_vector(graph, 11, "a", DType::kFloat32, "n");
    declare_vector(graph, 11, "b", b_type, "m");
    protozero::pbf_writer(graph, 12).add_string(1, "y");
    protozero::pbf_writer node(graph, 1);
    node.add_string(1, "a");
    node.add_string(1, "b");
    node.add_string(2, "y");
    node.add_string(3, "only");
    node.add_string(4, op);
  }
  return file;
}

Tensor floats(const std::vector<float>& values) { return Tensor::of({std::ssize(values)}, values); }

TEST(Session, OutputsOutliveIt) {
  TensorMap outputs;
  {
    const Session session(binary_model("Add"));
    EXPECT_EQ(session.inputs()[1].name, "b");
    EXPECT_EQ(std::get<std::string>(session.inputs()[1].shape->at(0)), "m");
    outputs = session.run({{"a", floats({1, 2})}, {"b", floats({10, 20})}}, {"y"});
  }
  EXPECT_THAT(outputs.at("y").values<float>(), ElementsAre(11, 22));
  EXPECT_THROW(outputs.at("z"), InputError);
}

TEST(Session, WorksAfterEachKindOfWrongCall) {
  const Session session(binary_model("Add"));
  const Tensor two = floats({1, 2});
  const std::vector<std::pair<TensorMap, const char*>> cases = {
      {{{"a", two}}, "'b' (float32[m]) is missing"},
      {{{"a", two}, {"B", two}}, "did you mean 'b'"},
      {{{"a", two}, {"b", Tensor()}}, "has undefined elements"},
      {{{"a", two}, {"b", two.reshaped({1, 2})}}, "of rank 2"},
      {{{"a", two}, {"b", floats({1, 2, 3})}}, "node 'only'"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT([&] { session.run(wrong.first); },
                ThrowsMessage<InputError>(HasSubstr(wrong.second)));
    EXPECT_THAT(session.run({{"a", two}, {"b", floats({5})}}).at("y").values<float>(),
                ElementsAre(6, 7));
  }
}

// Every call needs a plan of its own shape, more than the cache holds, and few fit the limit at
// once.
TEST(Session, CallersPlanWaitAndAreClosedAtOnce) {
  Session session(binary_model("Reshape", DType::kInt64), {.memory_limit = 4096});
  const auto call_until_closed = [&](uint32_t seed) {
    for (int64_t round = 0; round < 1'000'000; ++round) {
      if (seed == 1 && round == 100) session.close();
      const int64_t rows = 1 + ((round * seed) % 37);
      const Tensor a = random_floats({rows * 20}, seed);
      const TensorMap outputs =
          session.run({{"a", a}, {"b", Tensor::of<int64_t>({2}, {rows, 20})}});
      EXPECT_TRUE(has_same_bits(outputs.at("y"), a.reshaped({rows, 20})));
    }
  };
  std::vector<std::shared_future<void>> callers;
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    callers.emplace_back(std::async(std::launch::async, call_until_closed, seed));
  }
  for (std::shared_future<void>& caller : callers) {
    EXPECT_THAT([&] { caller.get(); }, ThrowsMessage<InputError>(HasSubstr("closed")));
  }
}

TEST(Explain, NeedsNoInputs) {
  const Report report = explain(binary_model("Add"), {}, {.dims = {{"n", 7}, {"m", 7}}});
  ASSERT_EQ(report.steps.size(), 1);
  EXPECT_THAT(report.steps[0].nodes, ElementsAre("only"));
  EXPECT_EQ(report.steps[0].final_value, "y");
  EXPECT_EQ(report.bytes, 3 * 7 * sizeof(float));
}

TEST(Check, GeneratesValidIndices) {
  const CheckResult result =
      check(binary_model("Gather", DType::kInt64), {}, {.dims = {{"n", 3}, {"m", 500}}});
  EXPECT_TRUE(result.ok) << to_text(result);
  EXPECT_EQ(result.compared_steps, 1);
}

TEST(Check, NamesTheStepThatMakesANaN) {
  const CheckResult result =
      check(binary_model("Div"), {}, {.inputs = {{"a", floats({0})}, {"b", floats({0})}}});
  ASSERT_TRUE(result.first_nan && !result.ok);
  EXPECT_THAT(result.first_nan->nodes, ElementsAre("only"));
}

TEST(Bench, CountsEveryCallersRuns) {
  EXPECT_EQ(bench(binary_model("Add"), {}, {}, {.concurrency = 3, .runs = 5}).runs, 15);
  EXPECT_THROW(bench(binary_model("Add"), {}, {}, {.concurrency = 0}), InputError);
}

}  // namespace
}  // namespace ridgeline
