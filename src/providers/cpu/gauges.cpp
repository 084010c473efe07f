#include "providers/cpu/gauges.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/os/memory.h"
#include "base/os/threads.h"
#include "ops/elementwise.h"
#include "ops/registry.h"
#include "providers/cpu/block_program.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/peak.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kMaxBuffer = int64_t{512} << 20;

// A member goes through at least this much in a trial, so that starting it is lost in the time.
constexpr int64_t kMinTrialBytes = int64_t{8} << 20;

// Twice the floats that the routines take at a time.
constexpr int64_t kGaugeGranule = 512;

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Nothing if the operator does not take this type.
std::optional<double> element_seconds(const Op& op, DType dtype, const Device& device) {
  constexpr int64_t kLength = 1024;
  constexpr int64_t kRows = 16;
  Program program{.inputs = std::vector(op.min_inputs, dtype), .outputs = {op.min_inputs}};
  if (&op == &ops::kWhere) program.inputs[0] = DType::kBool;
  const DType result = op.loop(program.inputs, dtype) != nullptr ? dtype : DType::kBool;
  if (op.loop(program.inputs, result) == nullptr) return std::nullopt;
  Program::Instruction& instruction = program.instructions.emplace_back(&op, result);
  for (int input = 0; input < op.min_inputs; ++input) instruction.operands.push_back(input);

  // Room for 64-bit elements, and not a multiple of 4 KiB, at which loads would wait on stores.
  constexpr int64_t kPart = 8 * kLength + 5 * os::kCacheLine;
  const auto memory = os::allocate(3 * kPart);
  std::byte* conditions = memory.get();
  std::byte* data = conditions + kPart;
  std::fill_n(conditions, kLength, std::byte{1});
  for (int64_t i = 0; i < 2 * kLength; ++i) {
    // Nearly every function is defined between 0 and 1.
    reinterpret_cast<float*>(data)[i] = static_cast<float>(i % 97 + 1) / 100;
  }
  Ports ports{Port{data + kPart, 0, 1}};
  for (int input = 0; input < op.min_inputs; ++input) {
    ports[input + 1] = {program.inputs[input] == DType::kBool ? conditions : data, 0, 1};
  }
  const BlockProgram loaded(program, device);
  const auto scratch = os::allocate(BlockProgram::scratch_bytes(program));
  loaded.run(ports, 1, kLength, scratch.get());
  return seconds_of([&] { loaded.run(ports, kRows, kLength, scratch.get()); }) / (kRows * kLength);
}

}  // namespace

Gauges::Gauges(const Device& device)
    : device_(device),
      peak_(routines_for<PeakRoutines>(device.instructions)),
      bytes_(std::min(kMaxBuffer, static_cast<int64_t>(os::physical_memory_bytes() / 8))),
      memory_(os::allocate(bytes_)) {
  std::fill_n(reinterpret_cast<float*>(memory_.get()), bytes_ / sizeof(float), 1.0F);
}

double Gauges::flops_per_second(Team& team) const {
  constexpr int64_t kTurns = 50'000;
  const int64_t tasks = int64_t{50} * team.threads();
  std::atomic<float> sink;
  const double seconds = seconds_of([&] {
    team.for_each(tasks, [&](int64_t, int) {
      sink.store(peak_.compute(kTurns, 0.5F), std::memory_order_relaxed);
    });
  });
  return static_cast<double>(tasks * kTurns * peak_.flops_per_turn) / seconds;
}

Bandwidth Gauges::bandwidth(Team& team, int64_t bytes) const {
  const int64_t floats =
      bytes / team.threads() / int64_t{sizeof(float)} / kGaugeGranule * kGaugeGranule;
  const int64_t part_bytes = floats * int64_t{sizeof(float)};
  const int64_t passes = ceil_div(kMinTrialBytes, part_bytes);
  const auto rate = [&](const auto& pass) {
    const auto trial = [&] {
      team.for_each(team.threads(), [&](int64_t part, int) {
        float* start = reinterpret_cast<float*>(memory_.get()) + part * floats;
        for (int64_t i = 0; i < passes; ++i) pass(start);
      });
    };
    if (bytes < bytes_) trial();  // Brings in as much as the caches will hold.
    return static_cast<double>(team.threads() * passes * part_bytes) / seconds_of(trial);
  };
  return {static_cast<double>(bytes), rate([&](float* part) { peak_.read(part, floats); }),
          rate([&](float* part) { peak_.copy(part, part + floats / 2, floats / 2); })};
}

std::vector<Bandwidth> Gauges::bandwidths(Team& team) const {
  constexpr int64_t kLeastPart = int64_t{8} << 10;
  std::vector<Bandwidth> rows;
  for (int64_t bytes = std::max(device_.l1_bytes / 2, kLeastPart) * team.threads();
       bytes <= bytes_ / 8; bytes *= 2) {
    rows.push_back(bandwidth(team, bytes));
  }
  rows.push_back(bandwidth(team, bytes_));
  return rows;
}

std::map<std::string, double> Gauges::operator_seconds() const {
  const os::ScopedFloatMode mode(os::standard_float_mode(true));
  std::map<std::string, double> seconds;
  for (const Op* op : ops::all_ops()) {
    if (!op->is_elementwise()) continue;
    if (const auto each = element_seconds(*op, DType::kFloat32, device_)) {
      seconds.emplace(op->name, *each);
    }
  }
  seconds.emplace(Calibration::kOtherOperator, *element_seconds(ops::kAdd, DType::kInt64, device_));
  return seconds;
}

}  // namespace ridgeline::cpu
