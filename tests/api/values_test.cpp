// Sequences, optionals and strings from C++, where the sanitizers see them. tests/python has the
// rest.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "api/model_sketch.h"
#include "ridgeline/ridgeline.h"

namespace ridgeline::testing {
namespace {

TEST(Values, ASequenceOfStringsOutlivesItsSessionAndInputs) {
  const std::string longer(100, 'x');
  TensorMap outputs;
  {
    ModelSketch model;
    model.input("list", {Dim::symbol("n")}, DType::kString, Type::Kind::kSequence);
    model.input("maybe", {1}, DType::kFloat32, Type::Kind::kOptional);
    model.node("all", "ConcatFromSequence", {"list"}, {{"axis", int64_t{0}}});
    model.node("twice", "Concat", {"all", "all"}, {{"axis", int64_t{0}}});
    model.node("more", "SequenceInsert", {"list", "twice"});
    model.node("same", "Identity", {"maybe"});
    const Session session(model.finish({"more", "same"}));
    EXPECT_EQ(session.inputs()[0].kind, ValueKind::kSequence);
    EXPECT_EQ(session.inputs()[1].kind, ValueKind::kOptionalTensor);
    const Tensor list = Tensor::sequence(DType::kString, {Tensor::of<std::string>({1}, {longer}),
                                                          Tensor::empty(DType::kString, {1})});
    outputs = session.run({{"list", list}, {"maybe", Tensor()}});
    list.items()[0].mutable_values<std::string>()[0] = "changed";
  }
  const auto texts = [&](size_t item) {
    const auto values = outputs.at("more").items().at(item).values<std::string>();
    return std::vector(values.begin(), values.end());
  };
  EXPECT_THAT(texts(0), ::testing::ElementsAre(longer));
  EXPECT_THAT(texts(2), ::testing::ElementsAre(longer, "", longer, ""));
  EXPECT_TRUE(outputs.at("same").is_none());
}

TEST(Values, ATensorIsNotTakenForAnotherKind) {
  const Tensor x = Tensor::of<float>({1}, {1});
  const Tensor list = Tensor::sequence(DType::kFloat32, {x});
  EXPECT_THROW(x.items(), InputError);
  EXPECT_THROW(list.values<float>(), InputError);
  EXPECT_THROW(Tensor::sequence(DType::kFloat32, {list}), InputError);
  EXPECT_THROW(Tensor::sequence(DType::kInt64, {x}), InputError);
  EXPECT_NE(list.clone().items()[0].data(), x.data());
}

}  // namespace
}  // namespace ridgeline::testing
