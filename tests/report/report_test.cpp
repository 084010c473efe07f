#include <gmock/gmock.h>

#include <array>

#include "report/advice.h"
#include "report/build_report.h"
#include "report/table.h"
#include "ridgeline/error.h"
#include "ridgeline/format.h"

namespace ridgeline {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

StepReport step(std::string node, int64_t size, double flops, double compulsory_bytes) {
  return {.kernel = "matmul",
          .nodes = {std::move(node)},
          .flops = flops,
          .compulsory_bytes = compulsory_bytes,
          .outputs = {{"y", DType::kFloat32, {size}}}};
}

TEST(Json, EveryDescriptorComesBackEqual) {
  std::vector<KernelDescriptor> all = kernels();
  ASSERT_FALSE(all.empty());
  all.push_back({.id = "\"quoted\"\n", .resources = {uint64_t{1} << 63, 2, 3}});
  for (const KernelDescriptor& kernel : all) {
    EXPECT_TRUE(kernel_from_json(to_json(kernel)) == kernel) << kernel.id;
  }
}

TEST(Json, RefusesWhatIsNoDescriptor) {
  std::string unknown_level = to_json(KernelDescriptor{});
  unknown_level.replace(unknown_level.find("none"), 4, "some");
  for (const std::string& json : std::vector<std::string>{
           "", "[]", "{}", R"({"id": 1})", std::string(100'000, '['), unknown_level}) {
    EXPECT_THROW(kernel_from_json(json), InputError) << json.substr(0, 40);
  }
}

TEST(Report, NamesStayText) {
  const Report report{.steps = {step("a\xff\"\n\x1b", 1, 0, 0)}};
  EXPECT_THAT(to_json(report), HasSubstr("\"a\uFFFD\\\"\\n\\u001b\""));
  EXPECT_THAT(to_text(report), HasSubstr("a\\xff\"\\x0a\\x1b"));
}

TEST(Report, RepeatedStepsShareARow) {
  const Report report{
      .steps = {step("first", 4, 1000, 0), step("other", 5, 1, 0), step("again", 4, 1000, 0)}};
  const std::vector<StepGroup> groups = folded_steps(report);
  ASSERT_EQ(groups.size(), 2);
  EXPECT_THAT(groups[0].steps, ElementsAre(0, 2));
  EXPECT_EQ(groups[0].flops, 2000);
  EXPECT_THAT(to_text(report), HasSubstr("other"));
  EXPECT_THAT(to_text(report), Not(HasSubstr("again")));
  EXPECT_THAT(to_text(report, /*all_steps=*/true), HasSubstr("again"));
}

TEST(Report, LongNamesKeepTheirNumbers) {
  std::vector<std::string> names = {"/net/stages.2/layers.*/layer.0/convolution/Conv",
                                    "/net/stages.3/layers.0/shortcut/convolution/Conv"};
  shorten(names, 22);
  EXPECT_THAT(names, ElementsAre("sta.2/layers.*/layer.0", "sta.3/lay.0/shortcut"));
}

TEST(Report, AdviceNamesAUnitThatLacksAKernel) {
  Report report{
      .steps = {step("product", 1, 4, 0)}, .floor_seconds = 4, .hardware_floor_seconds = 1};
  StepReport& product = report.steps[0];
  product.exec = {Verdict::kNoKernel, ComputeUnit::kFp32};
  product.compute_seconds = product.floor_seconds = 4;
  product.hardware_floor_seconds = 1;
  report.resolved.roofline = {{{ComputeUnit::kFp32, 1}, {ComputeUnit::kFp8, 4}}, 1};
  EXPECT_THAT(advice_for(report, folded_steps(report)),
              ElementsAre(HasSubstr("Using it would lower the floor from 4.00 s to 1.00 s"),
                          HasSubstr("Twice the FLOP/s would take 50% off")));
  EXPECT_THAT(to_text(report), HasSubstr("no-kernel fp32"));
}

TEST(Characters, WhatIsNotUtf8IsEscaped) {
  EXPECT_EQ(printable("\u00e9\u6a21\U0001f642"), "\u00e9\u6a21\U0001f642");
  // Too long a form, a surrogate, past the last code, and cut short.
  EXPECT_EQ(printable("\xc0\xbc"), R"(\xc0\xbc)");
  EXPECT_EQ(printable("\xed\xa0\x80"), R"(\xed\xa0\x80)");
  EXPECT_EQ(printable("\xf4\x90\x80\x80"), R"(\xf4\x90\x80\x80)");
  EXPECT_EQ(printable("\xe6\xa8"), R"(\xe6\xa8)");
}

TEST(Characters, CutsFallBetweenCharactersAndNotInFigures) {
  EXPECT_EQ(elide("\u4e00\u4e01\u4e02\u4e03\u4e04\u4e05", 10), "\u4e00...\u4e04\u4e05");
  EXPECT_THAT(wrap("down to 12 ms", 11, 2), ElementsAre("down to", "12 ms"));
}

TEST(Report, TheFloorIsTheSlowerRoof) {
  Report report{.steps = {step("compute", 1, 100, 1), step("memory", 1, 1, 8), step("", 1, 0, 0)}};
  add_timings(report, std::array{30.0, 10.0, 0.0},
              {.fp32_flops_per_second = 10, .bytes_per_second = 2});
  EXPECT_EQ(report.steps[0].timing->floor_seconds, 10);
  EXPECT_EQ(report.steps[0].timing->share, 0.75);
  EXPECT_EQ(report.steps[1].timing->distance(), 2.5);
  EXPECT_FALSE(report.steps[2].timing->distance());
  EXPECT_EQ(report.timing->floor_seconds, 14);
}

TEST(Table, FiguresHaveThreeDigits) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(999), "999 B");
  EXPECT_EQ(format_bytes(999'600), "1.00 MB");
  EXPECT_EQ(format_bytes(12'340), "12.3 kB");
  EXPECT_EQ(format_seconds(0.000'31), "310 us");
  EXPECT_EQ(format_seconds(5000), "5000 s");
}

}  // namespace
}  // namespace ridgeline
