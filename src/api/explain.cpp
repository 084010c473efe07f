#include "api/explain.h"

#include "api/guard.h"
#include "api/timing.h"
#include "api/workload.h"
#include "report/build_report.h"

namespace ridgeline {
namespace {

// Enough runs for a steady median, within about a second where the model is quick.
constexpr int kMinRuns = 5;
constexpr int kMaxRuns = 200;
constexpr double kSeconds = 1;

std::vector<double> median_step_seconds(const Engine& engine, const BoundCall& call) {
  engine.run(call);  // The first run lays out the arena and faults it in.
  std::vector<std::vector<double>> samples(call.variant->plan->steps.size());
  const Stopwatch stopwatch;
  for (int run = 0; run < kMinRuns || (run < kMaxRuns && stopwatch.seconds() < kSeconds); ++run) {
    engine.run(call, [&](size_t step, std::span<const View>, double seconds) {
      samples[step].push_back(seconds);
    });
  }
  std::vector<double> medians;
  medians.reserve(samples.size());
  for (std::vector<double>& step : samples) medians.push_back(percentile(step, 0.5));
  return medians;
}

}  // namespace

Report explain_call(const Engine& engine, const Workload& workload, bool measure) {
  ExampleCall example = measure ? generate_call(engine, workload) : outline_call(engine, workload);
  const BoundCall call = engine.bind(example.inputs);
  Report report = build_report(*call.variant->plan, call.bindings, engine.threads());
  report.dims = std::move(example.dims);
  if (const std::optional<uint64_t> limit = engine.options().memory_limit) {
    report.fits = report.fits && report.peak_bytes <= *limit;
  }
  if (measure) {
    const std::vector<double> seconds = median_step_seconds(engine, call);
    add_timings(report, seconds, measure_roofline(engine.device().name, engine.threads()));
  }
  return report;
}

Report explain(ModelSource model, const SessionOptions& options, const Workload& workload,
               bool measure) {
  return guarded([&] {
    const Engine engine(load_model(std::move(model)), options, {.load = measure});
    return explain_call(engine, workload, measure);
  });
}

}  // namespace ridgeline
