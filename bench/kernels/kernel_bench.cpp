// Microbenchmarks of single steps, on every instruction set of this host, beside the FMA peak
// that is measured just before each. Each step is planned and run as it would be in a model.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/window.h"
#include "plan/cost.h"
#include "providers/cpu/roofline.h"
#include "runtime/executable.h"
#include "support/planned.h"

namespace ridgeline::testing {
namespace {

// In a model, a step finds its weights in memory, not in a cache. So the step is repeated with
// other weights until they add up to this.
constexpr int64_t kColdBytes = int64_t{128} << 20;
constexpr int64_t kMaxCopies = 64;

struct Case {
  std::string name;
  int64_t weight_count;
  Drawing input;
  std::function<Value*(Sketch&, Value*)> step;
};

Case gemm(int64_t rows, int64_t depth, int64_t columns) {
  return {
      fmt::format("gemm/{}x{}x{}", rows, depth, columns), depth * columns,
      [=](Sketch& s) { return s.input({rows, depth}); },
      [=](Sketch& s, Value* x) { return s.add(ops::kMatMul, {x, s.weight({depth, columns})}); }};
}

Case convolution(int64_t side, int64_t channels, int64_t outputs, int64_t size, int64_t stride,
                 int64_t groups = 1) {
  return {fmt::format("conv/{0}x{0}x{1}/to{2}/{3}x{3}/stride{4}/groups{5}", side, channels, outputs,
                      size, stride, groups),
          outputs * channels / groups * size * size,
          [=](Sketch& s) {
            return ops::transpose(s, s.input({1, side, side, channels}), {0, 3, 1, 2});
          },
          [=](Sketch& s, Value* x) {
            const Shape pads(2, size / 2);
            Attributes window =
                ops::Window{{size, size}, {stride, stride}, {1, 1}, pads, pads}.to_attributes();
            window.set("groups", groups);
            Value* y =
                s.add(ops::kConv, {x, s.weight({outputs, channels / groups, size, size})}, window);
            y = s.add(ops::kMax, {s.add(ops::kAdd, {y, s.weight({outputs, 1, 1})}), s.number(0)});
            return ops::transpose(s, y, {0, 2, 3, 1});
          }};
}

Case attention(int64_t length, int64_t depth) {
  return {
      fmt::format("attention/12x{}x{}", length, depth), kColdBytes,
      [=](Sketch& s) { return ops::transpose(s, s.input({1, length, 12, depth}), {0, 2, 1, 3}); },
      [=](Sketch& s, Value* x) {
        return s.add(ops::kAttention, {x, x, x, s.input({1, 1, 1, length})},
                     {{"scale", 0.125}, {"causal", int64_t{0}}, {"nan_to_zero", int64_t{0}}});
      }};
}

std::vector<Case> cases() {
  std::vector<Case> all{attention(128, 32),
                        attention(512, 64),
                        convolution(224, 3, 64, 7, 2),
                        convolution(56, 64, 256, 1, 1),
                        convolution(56, 64, 64, 3, 1),
                        convolution(14, 256, 256, 3, 1),
                        convolution(7, 512, 512, 3, 1),
                        convolution(56, 144, 144, 3, 1, 144)};
  for (const int64_t rows : {1, 16, 128, 512}) {
    all.insert(all.end(), {gemm(rows, 768, 768), gemm(rows, 768, 2304), gemm(rows, 768, 3072),
                           gemm(rows, 3072, 768)});
  }
  return all;
}

void run(benchmark::State& state, const Case& test, const Device& device) {
  const int64_t copies = std::clamp<int64_t>(kColdBytes / 4 / test.weight_count, 1, kMaxCopies);
  std::vector<std::unique_ptr<Executable>> steps;
  const auto memory = std::make_shared<MemoryPool>();
  const Planned planned =
      Planned::from([&](Sketch& s) { return test.step(s, test.input(s)); }, device);
  for (int64_t copy = 0; copy < copies; ++copy) {
    WeightStore weights;
    steps.push_back(std::make_unique<Executable>(planned.plan, device.cores, weights, memory));
  }
  const MemoryLayout layout = lay_out(*planned.plan, {}, device.cores);
  double flops = 0;
  for (size_t step = 0; step < layout.steps.size(); ++step)
    flops += cost_of(*planned.plan, layout, step).flops;
  const double peak = cpu::measure_flops_per_second(device, device.cores);

  size_t turn = 0;
  while (state.KeepRunning())
    benchmark::DoNotOptimize(steps[turn++ % steps.size()]->run(planned.feed, {}));
  state.counters["FLOP"] = {flops, benchmark::Counter::kIsIterationInvariantRate};
  state.counters["peak"] = peak;
}

}  // namespace
}  // namespace ridgeline::testing

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  for (const ridgeline::Device& device : std::span(ridgeline::host_devices()).subspan(1)) {
    for (const auto& test : ridgeline::testing::cases()) {
      benchmark::RegisterBenchmark((device.instructions + "/" + test.name).c_str(),
                                   ridgeline::testing::run, test, device)
          ->UseRealTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
