// Results as text for a terminal.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/sizes.h"
#include "report/saved_tensor.h"
#include "report/table.h"
#include "ridgeline/format.h"

namespace ridgeline {
namespace {

std::string field(std::string_view name, std::string_view value) {
  return fmt::format("{:<13}{}\n", name, printable(value));
}

std::string dims_field(const BoundDims& dims) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : dims.sizes) {
    const bool assumed = std::ranges::find(dims.assumed, name) != dims.assumed.end();
    parts.push_back(fmt::format("{}={}{}", name, size, assumed ? " (assumed)" : ""));
  }
  return parts.empty() ? "" : field("Dimensions", join(parts, ", "));
}

std::string device_field(std::string_view device, int threads) {
  return field("Device", fmt::format("{}, {} thread{}", device, threads, threads == 1 ? "" : "s"));
}

std::string shapes_of(const std::vector<StepReport::Port>& ports) {
  std::vector<std::string> shapes;
  shapes.reserve(ports.size());
  for (const StepReport::Port& port : ports) {
    const std::string_view type = port.dtype == DType::kFloat32 ? "" : dtype_name(port.dtype);
    shapes.push_back(fmt::format("{}{}", type, format_sizes(port.shape)));
  }
  return join(shapes, " ");
}

std::string conversion_text(const KernelDescriptor::Conversion& conversion) {
  return fmt::format("({} to {})", to_string(conversion.from), to_string(conversion.to));
}

std::string nodes_text(const std::vector<std::string>& nodes) {
  if (nodes.empty()) return "";
  return nodes.size() == 1 ? nodes[0] : fmt::format("{} +{}", nodes[0], nodes.size() - 1);
}

std::string distance_text(const Timing& timing) {
  const std::optional<double> distance = timing.distance();
  return distance ? fmt::format("{:.2f}x", *distance) : "-";
}

// Steps that share a row of the table, with their figures summed.
struct Fold {
  size_t first = 0;
  int count = 0;
  double flops = 0;
  double bytes = 0;
  Timing timing;
};

std::vector<Fold> fold_steps(const std::vector<StepReport>& steps, bool all_steps) {
  std::vector<Fold> folds;
  std::map<std::string, size_t> rows;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepReport& step = steps[i];
    const std::string key = all_steps ? std::to_string(i)
                                      : join({step.kernel, step.implementation_id,
                                              shapes_of(step.inputs), shapes_of(step.outputs)},
                                             "\n");
    const auto [row, is_new] = rows.emplace(key, folds.size());
    if (is_new) folds.push_back({.first = i});
    Fold& fold = folds[row->second];
    const Timing timing = step.timing.value_or(Timing{});
    ++fold.count;
    fold.flops += step.flops;
    fold.bytes += step.bytes;
    fold.timing.seconds += timing.seconds;
    fold.timing.share += timing.share;
    fold.timing.floor_seconds += timing.floor_seconds;
  }
  return folds;
}

std::string steps_table(const Report& report, const std::vector<Fold>& folds) {
  std::vector<Table::Column> columns = {{"Step", true}, {"Count", true}, {"Kernel"},
                                        {"Output"},     {"Work", true},  {"Traffic", true}};
  if (report.timing) {
    columns.insert(columns.end(), {{"Time", true}, {"Share", true}, {"Over floor", true}});
  }
  columns.push_back({"Nodes"});
  Table table(std::move(columns));
  for (const Fold& fold : folds) {
    const StepReport& step = report.steps[fold.first];
    std::vector<std::string> cells = {
        std::to_string(fold.first), std::to_string(fold.count),          step.kernel,
        shapes_of(step.outputs),    format_quantity(fold.flops, "FLOP"), format_bytes(fold.bytes)};
    if (report.timing) {
      cells.push_back(format_seconds(fold.timing.seconds));
      cells.push_back(fmt::format("{:.1f}%", 100 * fold.timing.share));
      cells.push_back(distance_text(fold.timing));
    }
    cells.push_back(step.conversion ? conversion_text(*step.conversion) : nodes_text(step.nodes));
    table.add_row(std::move(cells));
    if (!step.fallback_reason.empty()) table.add_note("falls back: " + step.fallback_reason);
    for (const StepReport::Store& store : step.materialized_stores) {
      table.add_note(fmt::format("also stores '{}': {}", store.value, store.reason));
    }
  }
  return table.to_string();
}

std::string step_text(const CheckResult::Step& step) {
  const std::string nodes = step.nodes.empty() ? "" : ", nodes " + join(step.nodes, ", ");
  return fmt::format("step {} ({}{})", step.index, step.kernel, nodes);
}

std::string error_text(const CheckResult::Comparison& comparison) {
  if (!comparison.note.empty()) return fmt::format("'{}' {}", comparison.value, comparison.note);
  return fmt::format("'{}' has a relative error of {:.2g}, {} the tolerance of {:g}",
                     comparison.value, comparison.error, comparison.ok() ? "within" : "beyond",
                     comparison.tolerance);
}

std::string rewrite_text(const CheckResult::Rewrite& rewrite) {
  return fmt::format("number {}, {} at node '{}'", rewrite.number, rewrite.name, rewrite.node);
}

}  // namespace

std::string to_text(const Report& report, bool all_steps) {
  std::string text = field("Plan", report.plan_id) + device_field(report.device, report.threads);
  text += field("Determinism", to_string(report.determinism));
  text += dims_field(report.dims);
  text +=
      field("Work", fmt::format("{} in {} steps, moving {} ({} compulsory)",
                                format_quantity(report.flops, "FLOP"), report.steps.size(),
                                format_bytes(report.bytes), format_bytes(report.compulsory_bytes)));
  text += field("Memory", fmt::format("{} of weights, {} at the peak{}",
                                      format_bytes(static_cast<double>(report.weight_bytes)),
                                      format_bytes(static_cast<double>(report.peak_bytes)),
                                      report.fits ? "" : ", which does not fit"));
  if (report.roofline && report.timing) {
    text += field("Roofline",
                  fmt::format("{} and {} on {}",
                              format_quantity(report.roofline->fp32_flops_per_second, "FLOP/s"),
                              format_quantity(report.roofline->bytes_per_second, "B/s"),
                              report.roofline->cpu));
    text +=
        field("Time", fmt::format("{}, {} the floor of {}", format_seconds(report.timing->seconds),
                                  distance_text(*report.timing),
                                  format_seconds(report.timing->floor_seconds)));
  }
  const std::vector<Fold> folds = fold_steps(report.steps, all_steps);
  text += '\n' + steps_table(report, folds);
  if (folds.size() < report.steps.size()) {
    text += "\nSteps with the same kernel and shapes share a row, which has their totals.\n";
  }
  return text;
}

std::string to_text(const CheckResult& result) {
  std::string text = dims_field(result.dims);
  if (result.last_rewrite) text += field("Last rewrite", rewrite_text(*result.last_rewrite));
  if (result.compared_steps > 0) {
    text += field("Compared", fmt::format("{} of {} steps", result.compared_steps, result.steps));
  }
  for (const CheckResult::Comparison& output : result.outputs) {
    text += field("Output", error_text(output));
  }
  if (const auto& difference = result.first_difference) {
    text += field("First wrong", fmt::format("{}: {}", step_text(difference->step),
                                             error_text(difference->comparison)));
  }
  if (result.first_nan) text += field("First NaN", step_text(*result.first_nan));
  if (result.first_bad_rewrite) {
    text += field("Bad rewrite", rewrite_text(*result.first_bad_rewrite));
  }
  if (result.differs_without_rewrites) {
    text += field("Bad rewrite", "none; the plan differs before any is applied");
  }
  return text + field("Result", result.ok ? "passed" : "FAILED");
}

std::string to_text(const BenchResult& result) {
  const BenchResult::Latency& latency = result.latency_seconds;
  std::string text = device_field(result.device, result.threads) + dims_field(result.dims);
  text += field("Start-up", format_seconds(result.startup_seconds));
  text += field("First run", format_seconds(result.first_run_seconds));
  text += field("Latency",
                fmt::format("min {}, p50 {}, p90 {}, p99 {}, max {}", format_seconds(latency.min),
                            format_seconds(latency.p50), format_seconds(latency.p90),
                            format_seconds(latency.p99), format_seconds(latency.max)));
  text += field("Throughput", fmt::format("{:.1f} runs/s, over {} runs at concurrency {}",
                                          result.runs_per_second, result.runs, result.concurrency));
  return text + field("Peak memory", format_bytes(static_cast<double>(result.peak_resident_bytes)));
}

std::string to_text(std::span<const KernelDescriptor> kernels) {
  Table table({{"Kernel"}, {"Implements"}, {"Determinism"}, {"Lowering"}, {"Implementation"}});
  for (const KernelDescriptor& kernel : kernels) {
    table.add_row(
        {kernel.id,
         kernel.conversion ? conversion_text(*kernel.conversion) : join(kernel.implements, " + "),
         std::string(to_string(kernel.determinism)), kernel.lowering, kernel.implementation_id});
  }
  return table.to_string();
}

std::string to_text(std::span<const DeviceInfo> devices) {
  Table table({{"Device"}, {"Instructions"}, {"Cores", true}, {"Memory", true}, {"Description"}});
  for (const DeviceInfo& device : devices) {
    table.add_row({device.name, device.instructions, std::to_string(device.cores),
                   format_bytes(static_cast<double>(device.memory_bytes)), device.description});
  }
  return table.to_string();
}

std::string to_text(std::span<const SavedTensor> outputs) {
  Table table({{"Output"}, {"Type"}, {"Shape"}, {"File"}});
  for (const auto& [tensor, file] : outputs) {
    table.add_row(
        {tensor.name, std::string(dtype_name(tensor.dtype)), format_sizes(tensor.shape), file});
  }
  return table.to_string();
}

}  // namespace ridgeline
