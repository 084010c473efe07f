#include <gmock/gmock.h>

#include <array>

#include "report/build_report.h"
#include "report/table.h"
#include "ridgeline/error.h"
#include "ridgeline/format.h"

namespace ridgeline {
namespace {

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
  EXPECT_THAT(to_text(report), HasSubstr("2.00 kFLOP"));
  EXPECT_THAT(to_text(report), HasSubstr("other"));
  EXPECT_THAT(to_text(report), Not(HasSubstr("again")));
  EXPECT_THAT(to_text(report, /*all_steps=*/true), HasSubstr("again"));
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
