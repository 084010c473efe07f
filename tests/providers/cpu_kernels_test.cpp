// Holds every CPU kernel, on every instruction set of this host, to the reference and to what its
// descriptor declares.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "base/os/memory.h"
#include "device/extensions.h"
#include "device/tuning.h"
#include "plan/eligibility.h"
#include "plan/memory_layout.h"
#include "providers/builtin.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

Bindings bindings() { return {{"n", 11}}; }

std::vector<KernelCase> all_cases() {
  std::vector<KernelCase> cases;
  for (const auto add :
       {add_product_cases, add_coded_cases, add_window_cases, add_row_cases, add_movement_cases,
        add_indexing_cases, add_sequence_cases, add_linalg_cases, add_decoder_cases})
    add(cases);
  add_rounded_cases(cases);
  add_integer_cases(cases);
  return cases;
}

// Bytes that read as NaN, with more of them on both sides that must not change.
class Fenced {
 public:
  explicit Fenced(size_t bytes) : bytes_(bytes), memory_(os::allocate(bytes + 2 * kFence)) {
    std::memset(memory_.get(), 0xff, bytes + 2 * kFence);
  }

  std::byte* data() const { return memory_.get() + kFence; }

  bool is_intact() const {
    const auto untouched = [](const std::byte* fence) {
      return std::all_of(fence, fence + kFence, [](std::byte b) { return b == std::byte{0xff}; });
    };
    return untouched(memory_.get()) && untouched(data() + bytes_);
  }

 private:
  static constexpr size_t kFence = 256;

  size_t bytes_;
  std::shared_ptr<std::byte> memory_;
};

// Runs a plan with every buffer and every step's scratch apart, where an arena would hide overruns.
std::vector<Tensor> run_fenced(const Planned& planned, int threads) {
  const Plan& plan = *planned.plan;
  MemoryLayout layout = lay_out(plan, bindings(), threads);
  std::vector<Fenced> buffers;
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    const Fenced& memory = buffers.emplace_back(layout.buffer_bytes[i]);
    Tensor given;
    if (buffer.kind == Buffer::Kind::kInput) given = planned.feed[buffer.index];
    if (buffer.kind == Buffer::Kind::kConstant) given = buffer.value->constant->evaluate();
    if (given.size() > 0) std::memcpy(memory.data(), given.data(), given.byte_size());
  }
  const auto address = [&](int slot) {
    return buffers[plan.slots[slot].buffer].data() + layout.slot_offsets[slot];
  };

  WeightStore weights;
  Team team(threads);
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    MemoryLayout::StepLayout& placed = layout.steps[i];
    for (size_t p = 0; p < step.inputs.size(); ++p) placed.inputs[p].data = address(step.inputs[p]);
    for (size_t p = 0; p < step.outputs.size(); ++p)
      placed.outputs[p].data = address(step.outputs[p]);
    const Fenced scratch(placed.scratch_bytes);
    const auto executor = step.kernel->load({step.chain, plan.device, weights});
    if (placed.has_work) executor->run({layout.operands(i), scratch.data(), team});
    EXPECT_TRUE(scratch.is_intact()) << step.descriptor.id << " used more scratch than it declares";
  }
  EXPECT_TRUE(std::ranges::all_of(buffers, &Fenced::is_intact));

  std::vector<Tensor> outputs;
  for (const int slot : plan.outputs) {
    const Value& value = *plan.slots[slot].value;
    outputs.push_back(
        Tensor::borrow(value.dtype(), evaluate(value.shape(), bindings()), address(slot)).clone());
  }
  return outputs;
}

void expect_same_bits(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(has_same_bits(actual[i], expected[i]));
}

// Whether the device has a kernel of that name, and with `extended` one that needs an extension.
bool offers(const Device& device, const std::string& name, bool extended) {
  return std::ranges::any_of(builtin_kernels().kernels(), [&](const Kernel& kernel) {
    return kernel.descriptor.id.starts_with("cpu." + name + ".") &&
           kernel.descriptor.target.extension.empty() != extended && runs_on(kernel, "cpu", device);
  });
}

Device without_extensions(Device device) {
  device.extensions.clear();
  device.roofline.peaks.erase(ComputeUnit::kBf16);
  return device;
}

std::vector<Tensor> checked_run(const KernelCase& test, const Device& device,
                                const std::vector<Tensor>& expected) {
  const Planned planned = Planned::from(test.draw, device, {.precision = test.precision});
  EXPECT_THAT(planned.kernels(), ::testing::Contains(test.kernel));
  std::vector<Tensor> actual = run_fenced(planned, 1);
  EXPECT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    EXPECT_TRUE(is_close(actual[i], expected[i], test.tolerance));
  }
  expect_same_bits(run_fenced(planned, 3), actual);
  if (device.instructions != "baseline") expect_same_bits(planned.run(2, bindings()), actual);
  return actual;
}

std::vector<Tensor> reference_of(const KernelCase& test) {
  return Planned::from(test.draw, find_device("cpu"),
                       {.optimize = false, .precision = test.precision})
      .run(1, bindings());
}

TEST(CpuKernels, MatchTheReferenceWithTheSameBitsOnAnyThreadsAndInstructions) {
  for (const KernelCase& test : all_cases()) {
    if (!offers(find_device("cpu"), test.kernel, false)) continue;
    const std::vector<Tensor> expected = reference_of(test);
    std::vector<Tensor> with_fma;
    for (const Device& device : std::span(host_devices()).subspan(1)) {
      SCOPED_TRACE(test.kernel + " " + test.label + " on " + device.name);
      const std::vector<Tensor> actual = checked_run(test, without_extensions(device), expected);
      if (device.instructions == "baseline") continue;
      if (with_fma.empty()) with_fma = actual;
      expect_same_bits(actual, with_fma);
    }
  }
}

// The device with each point at `position` along its range, and each route on or off.
Device tuned(Device device, const std::function<double()>& position, bool routes,
             int64_t l2_bytes) {
  Tuning tuning{};
  for (const PointSpec& point : points_of(tuning)) {
    const double value = point.least * std::pow(point.most / point.least, position());
    std::visit([&]<class T>(T* field) { *field = static_cast<T>(value); }, point.field);
  }
  for (const RouteSpec& route : routes_of(tuning)) *route.on = routes;
  device.tuning = std::make_shared<Tuning>(tuning);
  device.l2_bytes = l2_bytes;
  return device;
}

void expect_same_bits_at_any_points(const KernelCase& test, const Device& host,
                                    std::mt19937& random) {
  const auto anywhere = [&] { return std::uniform_real_distribution()(random); };
  const PlanOptions options{.precision = test.precision};
  const std::vector<Tensor> usual = Planned::from(test.draw, host, options).run(1, bindings());
  for (const Device& device : {tuned(
                                   host, [] { return 0; }, true, 64 << 10),
                               tuned(
                                   host, [] { return 1; }, true, int64_t{64} << 30),
                               tuned(host, anywhere, anywhere() < 0.5, 256 << 10)}) {
    expect_same_bits(run_fenced(Planned::from(test.draw, device, options), 3), usual);
  }
}

TEST(CpuKernels, GiveTheSameBitsForAnyPointsThatAClassCanSet) {
  std::mt19937 random(1);
  const Device host = without_extensions(find_device("cpu"));
  for (const KernelCase& test : all_cases()) {
    SCOPED_TRACE(test.kernel + " " + test.label);
    if (offers(host, test.kernel, false)) expect_same_bits_at_any_points(test, host, random);
  }
}

// This runs the instructions that the host has, and in emulated_test emulations of them all.
TEST(ExtensionKernels, MatchTheReferenceAndThePlainKernels) {
  std::mt19937 random(1);
  int runs = 0;
  for (const KernelCase& test : all_cases()) {
    for (const Device& device : std::span(host_devices()).subspan(1)) {
      if (!offers(device, test.kernel, true)) continue;
      SCOPED_TRACE(test.kernel + " " + test.label + " on " + device.name);
      const std::vector<Tensor> actual = checked_run(test, device, reference_of(test));
      expect_same_bits_at_any_points(test, device, random);
      ++runs;
      if (!test.same_bits_without_extension) continue;
      // AVX-VNNI is emulated on the baseline, but its coded product scales with AVX2's FMAs.
      const bool has_fmas =
          device.instructions == "baseline" && test.kernel.starts_with("gemm_coded_int8");
      const Planned plain =
          Planned::from(test.draw, without_extensions(has_fmas ? find_device("cpu-avx2") : device),
                        {.precision = test.precision});
      expect_same_bits(actual, plain.run(1, bindings()));
    }
  }
  if (runs == 0) GTEST_SKIP() << "this processor has no extension with a kernel";
}

TEST(CpuKernels, EachHasACase) {
  std::set<std::string> tested;
  for (const KernelCase& test : all_cases()) tested.insert(test.kernel);
  for (const Kernel& kernel : builtin_kernels().kernels()) {
    const std::string& id = kernel.descriptor.id;
    if (!id.starts_with("cpu.")) continue;
    EXPECT_THAT(tested, ::testing::Contains(id.substr(4, id.rfind('.') - 4)));
  }
}

}  // namespace
}  // namespace ridgeline::testing
