// Verdicts, their costs and the line on FP4, with a registry of GPU kernels that never run.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "device/units.h"
#include "graph/formats.h"
#include "ops/matmul.h"
#include "report/build_report.h"
#include "support/planned.h"

namespace ridgeline::testing {
namespace {

using enum ComputeUnit;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kWidth = 64;
constexpr int64_t kRows = 4096;

Kernel gemm(ComputeUnit unit, std::string instructions = "", std::vector<DType> weights = {}) {
  return {{.id = fmt::format("cuda.gemm_{}.{}", to_string(unit), instructions),
           .implements = {"MatMul"},
           .target = {"cuda", std::move(instructions)},
           .input_layouts = {Layout::kStrided},
           .output_layouts = {Layout::kRowMajor},
           .unit = unit,
           .weight_formats = std::move(weights),
           .source = "cuda/gemm.cu"},
          [](const Chain&) { return true; },
          [](const LoadContext&) { return nullptr; }};
}

// One product after another, named "a", "b" and so on.
struct Layer {
  std::string weights;
  std::string activations;
};

Report explain(const std::vector<Layer>& layers, std::string_view device,
               const std::vector<Kernel>& kernels) {
  KernelRegistry registry;
  for (const Kernel& kernel : kernels) registry.add(kernel);
  const auto draw = [&](Sketch& s) {
    Value* x = s.graph().add_input("x", {DType::kFloat32, {kRows, kWidth}});
    char name = 'a';
    for (const Layer& layer : layers) {
      Value* weight = s.graph().add_constant(Constant::stored_as(
          s.weight({kWidth, kWidth})->constant, *NumberFormat::named(layer.weights), kWidth));
      Attributes attributes;
      set_activation_format(attributes, *NumberFormat::named(layer.activations));
      s.set_origins({std::string(1, name++)});
      x = s.add(ops::kMatMul, {x, weight}, attributes);
    }
    return x;
  };
  const Planned planned = Planned::from(draw, load_device(device), {.stand_ins = true}, &registry);
  return build_report(*planned.plan, {}, 1);
}

const Layer kNvfp4{"nvfp4", "nvfp4"};

TEST(Verdict, FollowsTheActivationsAndSetsTheCost) {
  struct Case {
    Layer layer;
    std::string device;
    std::vector<Kernel> kernels;
    Exec exec;
    double peak;  // In TFLOP/s: of the unit that runs it, and of the best that the device has.
    double hardware_peak;
  };
  const std::vector<Kernel> all{gemm(kBf16), gemm(kFp4, "sm_100"), gemm(kFp8), gemm(kFp32)};
  const std::vector<Case> cases{
      {kNvfp4, "b200", all, {Verdict::kNative, kFp4}, 9000, 9000},
      {kNvfp4, "rtx-5090", all, {Verdict::kNoKernel, kFp8}, 419, 1676},
      {kNvfp4, "h100-sxm", all, {Verdict::kWidened, kFp8}, 1979, 1979},
      {kNvfp4, "h100-sxm", {gemm(kBf16)}, {Verdict::kWidened, kBf16}, 989.5, 1979},
      {kNvfp4, "a100-80gb", all, {Verdict::kWidened, kBf16}, 312, 312},
      {kNvfp4, "b200", {}, {Verdict::kNoPath, kFp4}, 9000, 9000},
      {kNvfp4, "t4", {gemm(kBf16)}, {Verdict::kNoPath, kFp16}, 65, 65},
      {{"nvfp4", "bf16"}, "b200", all, {Verdict::kNative, kBf16}, 2250, 2250},
      {{"bf16", "bf16"}, "t4", {gemm(kFp16), gemm(kFp32)}, {Verdict::kWidened, kFp32}, 8.1, 8.1},
      {{"fp32", "fp32"}, "b200", {gemm(kTf32)}, {Verdict::kNoPath, kFp32}, 75, 75},
      {{"int8", "int8"}, "gb10", {gemm(kInt8)}, {Verdict::kNative, kInt8}, 125, 125},
  };
  for (const Case& test : cases) {
    SCOPED_TRACE(test.layer.activations + " on " + test.device);
    const Report report = explain({test.layer}, test.device, test.kernels);
    ASSERT_EQ(report.steps.size(), 1);
    const StepReport& step = report.steps[0];
    EXPECT_EQ(step.exec, test.exec);
    EXPECT_EQ(report.resolved.exec[0].exec, test.exec);
    EXPECT_DOUBLE_EQ(report.resolved.roofline_of("a").flops_per_second, test.peak * 1e12);
    const double flops = 2 * kRows * kWidth * kWidth;
    const double memory = step.bytes / report.resolved.roofline.bytes_per_second;
    EXPECT_DOUBLE_EQ(step.compute_seconds, flops / test.peak / 1e12);
    EXPECT_DOUBLE_EQ(peak_of(report.resolved.roofline, step.hardware_unit),
                     test.hardware_peak * 1e12);
    EXPECT_DOUBLE_EQ(report.floor_seconds, std::max(memory, flops / test.peak / 1e12));
    EXPECT_DOUBLE_EQ(report.hardware_floor_seconds,
                     std::max(memory, flops / test.hardware_peak / 1e12));
  }
}

TEST(Fp4Costing, SaysNativeOnlyWhenEveryNodeIs) {
  // Its FP4 kernel takes no FP8 weights, so a mixed checkpoint takes several paths.
  const std::vector<Kernel> kernels{gemm(kFp4, "sm_100", {DType::kFloat4E2M1}),
                                    gemm(kFp8, "", {DType::kFloat4E2M1, DType::kFloat8E4M3FN}),
                                    gemm(kBf16, "", {DType::kBFloat16})};
  struct Case {
    std::vector<Layer> layers;
    std::string device;
    std::string line;
    std::vector<std::string> without_fp4;
  };
  const std::string native = "native: every node with FP4 activations runs on the FP4 unit";
  const std::vector<Case> cases{
      {{{"nvfp4", "bf16"}, {"fp8", "fp8"}}, "b200", "no node has FP4 activations", {}},
      {{kNvfp4, {"mxfp4", "mxfp4"}}, "b200", native, {}},
      {{{"bf16", "bf16"}, kNvfp4, {"fp8", "fp8"}}, "b200", native, {}},
      {{kNvfp4, {"fp8", "nvfp4"}, {"bf16", "bf16"}, {"int8", "nvfp4"}},
       "b200",
       "2 of 3 nodes with FP4 activations miss the FP4 unit: no FP4 kernel, run on fp8 ('b'); "
       "no path, costed at fp4 ('d')",
       {"b", "d"}},
      {std::vector(5, kNvfp4),
       "rtx-5090",
       "5 of 5 nodes with FP4 activations miss the FP4 unit: no FP4 kernel, run on fp8 ('a', 'b', "
       "'c' and 2 more)",
       {"a", "b", "c", "d", "e"}},
      {{kNvfp4, {"fp8", "fp8"}},
       "h100-sxm",
       "h100-sxm has no FP4 unit: widened to fp8 ('a')",
       {"a"}},
      {{kNvfp4}, "t4", "t4 has no FP4 unit: no path, costed at fp16 ('a')", {"a"}},
  };
  for (const Case& test : cases) {
    const Report report = explain(test.layers, test.device, kernels);
    EXPECT_EQ(report.fp4_costing, test.line);
    EXPECT_EQ(report.resolved.without_fp4, test.without_fp4);
  }
}

TEST(Resolved, SaysWhyAKernelIsUnavailable) {
  Kernel tuned = gemm(kBf16);
  tuned.descriptor.families = {"gemm"};
  const Resolved resolved =
      explain({kNvfp4}, "a100-80gb", {gemm(kFp4, "sm_100"), gemm(kFp8), tuned, gemm(kFp16)})
          .resolved;
  std::vector<std::string> reasons;
  reasons.reserve(resolved.availability.size());
  for (const Resolved::Availability& entry : resolved.availability) reasons.push_back(entry.reason);
  EXPECT_THAT(reasons, ElementsAre("it is for sm_100, and the device uses sm_80",
                                   "the device has no fp8 unit",
                                   "the class does not give the family 'gemm'", ""));
  EXPECT_THAT(resolved.sources, ElementsAre("cuda/gemm.cu"));
  EXPECT_THAT(resolved.routes, IsEmpty());
}

}  // namespace
}  // namespace ridgeline::testing
