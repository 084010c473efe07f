#include "ops/window.h"
#include "rewrite/harness.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using ::testing::HasSubstr;
using ::testing::Not;

Value* convolved(Draft& s, Shape image, Sizes filters) {
  const size_t rank = image.size() - 2;
  Attributes attributes = Window{Sizes(filters.begin() + 2, filters.end()), Sizes(rank, 1),
                                 Sizes(rank, 1), Shape(rank, 1), Shape(rank, 0)}
                              .to_attributes();
  attributes.set("groups", image[1].constant() / filters[1]);
  return s.op(kConv, {s.input(std::move(image)), s.weight(std::move(filters))}, attributes);
}

struct GroupNorm {
  int64_t groups = 6;
  bool after_conv = true;
  bool scales_groups = false;
  double row_scale = 1;

  Value* operator()(Draft& s) const {
    Value* image = after_conv ? convolved(s, {batch(), 2, 3, length()}, {6, 2, 2, 2})
                              : s.input({batch(), 6, 3, length()});
    image = s.op(kTanh, {image});
    const Dim row = length() * (18 / groups);
    Value* rows = s.op(kLayerNorm,
                       {s.reshape(image, {batch(), groups, row}),
                        s.expand(s.number(row_scale), {row}), s.expand(s.number(0), {row})},
                       {{"epsilon", 1e-3}});
    if (scales_groups) {
      rows = s.op(kAdd, {s.op(kMul, {rows, s.weight({groups, 1})}), s.weight({1, groups, 1})});
    }
    return s.reshape(rows, image->shape());
  }
};

TEST(Channels, NormsAfterAConvolutionReadItsImageWhereItLies) {
  const Draw of_signal = [](Draft& s) {
    return s.op(kLayerNorm,
                {convolved(s, {batch(), 2, 7}, {4, 2, 2}), s.filled({7}, 1), s.filled({7}, 0)},
                {{"epsilon", 1e-3}});
  };
  for (const Draw& draw :
       std::vector<Draw>{GroupNorm{}, GroupNorm{.groups = 1},
                         GroupNorm{.groups = 2, .scales_groups = true}, of_signal}) {
    EXPECT_THAT(outline(checked_rewrite(draw)), Not(HasSubstr("Norm")));
  }
  for (const GroupNorm& miss :
       {GroupNorm{.groups = 9}, GroupNorm{.after_conv = false}, GroupNorm{.row_scale = 2}}) {
    EXPECT_THAT(outline(checked_rewrite(miss)), HasSubstr("LayerNorm"));
  }
}

TEST(Channels, AFewFiltersForEachChannelBecomeDepthwise) {
  const auto groups_after = [](int64_t channels, int64_t filters) {
    const Graph graph = checked_rewrite([=](Draft& s) {
      return convolved(s, {batch(), channels, 3, length()}, {filters, 1, 2, 2});
    });
    return find_node(graph, kConv).attributes.integer("groups");
  };
  EXPECT_EQ(groups_after(8, 24), 24);
  EXPECT_EQ(groups_after(8, 64), 8);
  EXPECT_EQ(groups_after(1, 4), 1);
}

}  // namespace
}  // namespace ridgeline::testing
