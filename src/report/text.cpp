// A report as text for a terminal.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/sizes.h"
#include "report/fields.h"
#include "report/table.h"
#include "ridgeline/format.h"

namespace ridgeline {
namespace {

std::string shapes_of(const std::vector<StepReport::Port>& ports) {
  std::vector<std::string> shapes;
  shapes.reserve(ports.size());
  for (const StepReport::Port& port : ports) {
    const std::string_view type = port.dtype == DType::kFloat32 ? "" : dtype_name(port.dtype);
    shapes.push_back(fmt::format("{}{}", type, format_sizes(port.shape)));
  }
  return join(shapes, " ");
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

}  // namespace ridgeline
