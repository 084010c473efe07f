#include "ridgeline/bench.h"

#include <cmath>
#include <future>
#include <system_error>

#include "api/guard.h"
#include "api/timing.h"
#include "api/workload.h"
#include "base/fail.h"
#include "base/os/memory.h"

namespace ridgeline {
namespace {

void validate(const BenchOptions& options) {
  if (options.concurrency < 1 || options.concurrency > kMaxThreads) {
    fail<InputError>("concurrency must be from 1 to {}, not {}", kMaxThreads, options.concurrency);
  }
  if (!std::isfinite(options.seconds) || options.seconds <= 0) {
    fail<InputError>("seconds must be a positive number, not {}", options.seconds);
  }
  if (options.runs && *options.runs < 1) {
    fail<InputError>("runs must be at least 1, not {}", *options.runs);
  }
}

// From checking the inputs to freeing the outputs, as a caller of Session::run() would see it.
double time_run(const Engine& engine, const TensorMap& inputs) {
  const Stopwatch stopwatch;
  engine.run(engine.bind(inputs));
  return stopwatch.seconds();
}

// The latencies of all the callers' runs.
std::vector<double> run_callers(const Engine& engine, const TensorMap& inputs,
                                const BenchOptions& options) {
  const Stopwatch stopwatch;
  const auto call_repeatedly = [&] {
    std::vector<double> latencies;
    do {
      latencies.push_back(time_run(engine, inputs));
    } while (options.runs ? std::ssize(latencies) < *options.runs
                          : stopwatch.seconds() < options.seconds);
    return latencies;
  };
  std::vector<std::future<std::vector<double>>> others;
  try {
    for (int i = 1; i < options.concurrency; ++i) {
      others.push_back(std::async(std::launch::async, call_repeatedly));
    }
  } catch (const std::system_error& error) {
    fail<ResourceError>("cannot start {} callers: {}; lower the concurrency", options.concurrency,
                        error.what());
  }
  std::vector<double> all = call_repeatedly();
  for (auto& other : others) {
    const std::vector<double> latencies = other.get();
    all.insert(all.end(), latencies.begin(), latencies.end());
  }
  return all;
}

}  // namespace

BenchResult bench(ModelSource model, const SessionOptions& options, const Workload& workload,
                  const BenchOptions& bench_options) {
  return guarded([&] {
    validate(bench_options);
    const Stopwatch startup;
    const Engine engine(load_model(std::move(model)), options);
    BenchResult result{.device = engine.device().name,
                       .threads = engine.threads(),
                       .concurrency = bench_options.concurrency,
                       .startup_seconds = startup.seconds()};
    const ExampleCall call = generate_call(engine, workload);
    result.dims = call.dims;
    result.first_run_seconds = time_run(engine, call.inputs);
    // Gives every caller a warm arena, and reads the peak before the samples can add to it.
    run_callers(engine, call.inputs, {.concurrency = bench_options.concurrency, .runs = 2});
    result.peak_resident_bytes = os::peak_resident_bytes();

    const Stopwatch stopwatch;
    std::vector<double> latencies = run_callers(engine, call.inputs, bench_options);
    result.runs = std::ssize(latencies);
    result.runs_per_second = static_cast<double>(result.runs) / stopwatch.seconds();
    result.latency_seconds = {percentile(latencies, 0), percentile(latencies, 0.5),
                              percentile(latencies, 0.9), percentile(latencies, 0.99),
                              percentile(latencies, 1)};
    return result;
  });
}

}  // namespace ridgeline
