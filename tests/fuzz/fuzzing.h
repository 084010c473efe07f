// What the fuzzers share. Any input may be refused with an Error; all else is a finding.
#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

#include "api/workload.h"
#include "ridgeline/error.h"
#include "runtime/interrupt.h"

namespace ridgeline::fuzzing {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// A new file each time, so that a mapping of the last one is not disturbed.
inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

// Plans the model, and runs it on generated inputs if that is quick.
inline void plan_and_run(const ModelSource& model, bool optimize) {
  constexpr uint64_t kMaxBytes = 1 << 20;
  constexpr double kMaxFlops = 1e6;
  const SessionOptions options{.threads = 1, .optimize = optimize, .memory_limit = 16 * kMaxBytes};
  const Report report = explain(model, options);
  double flops = 0;
  for (const auto& step : report.steps) flops += step.flops;
  if (report.peak_bytes > kMaxBytes || flops > kMaxFlops) return;
  const Engine engine(load_model(model), options);
  const RunOptions run_options{.timeout = 0.05};
  Interrupt interrupt(run_options);
  engine.run(engine.bind(generate_call(engine, {}).inputs), nullptr, &interrupt);
}

}  // namespace ridgeline::fuzzing
