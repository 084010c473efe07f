#include "report/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/fail.h"
#include "report/summary.h"
#include "ridgeline/format.h"

namespace ridgeline {
namespace {

constexpr size_t kLabelWidth = 24;

// Reports on one device differ in a "what if", of which the weights' format is the usual one.
std::string label_of(const Report& report, std::span<const Report> reports) {
  const auto differs_in_weights = [&](const Report& other) {
    return other.language_model && other.language_model->weights != report.language_model->weights;
  };
  const bool shows_weights =
      report.language_model && std::ranges::any_of(reports, differs_in_weights);
  const std::string weights = shows_weights ? " " + report.language_model->weights : "";
  return elide(printable(device_name(report) + weights), kLabelWidth);
}

// That of the steps with the most FLOPs, marked if others with more than a trifle differ.
std::string main_exec(const Report& report) {
  std::map<std::string, double> flops;
  for (const StepReport& step : report.steps) {
    if (step.exec && step.flops > 0) flops[exec_text(step)] += step.flops;
  }
  if (flops.empty()) return "";
  const auto most = std::ranges::max_element(flops, {}, [](const auto& e) { return e.second; });
  double others = -most->second;
  for (const auto& entry : flops) others += entry.second;
  return most->first + (others > 0.01 * most->second ? " +" : "");
}

std::string verdict_over(std::span<const Report> reports) {
  std::vector<const Report*> fitting;
  for (const Report& report : reports) {
    if (report.fits) fitting.push_back(&report);
  }
  if (fitting.empty()) return "It fits on none of these.";
  std::ranges::stable_sort(fitting, {}, &Report::floor_seconds);
  const Report& best = *fitting[0];
  std::string text = fmt::format("{}{} has the lowest floor, {}",
                                 fitting.size() < reports.size() ? "Where it fits, " : "",
                                 label_of(best, reports), format_seconds(best.floor_seconds));
  if (fitting.size() > 1 && best.floor_seconds > 0) {
    text += fmt::format("; {} is next at {:.2f}x that", label_of(*fitting[1], reports),
                        fitting[1]->floor_seconds / best.floor_seconds);
  }
  return text + ".";
}

}  // namespace

Comparison compare_reports(std::span<const Report> reports) {
  if (reports.empty()) fail<InputError>("there is nothing to compare; give at least one report");
  Comparison comparison{.verdict = verdict_over(reports)};
  comparison.rows.resize(reports.size());

  // A column in which every cell is empty is left out.
  const auto add = [&](Table::Column column,
                       const std::function<std::string(const Report&)>& cell) {
    std::vector<std::string> cells(reports.size());
    std::ranges::transform(reports, cells.begin(), cell);
    if (std::ranges::all_of(cells, &std::string::empty) && !comparison.columns.empty()) return;
    comparison.columns.push_back(std::move(column));
    for (size_t i = 0; i < cells.size(); ++i) {
      comparison.rows[i].push_back(cells[i].empty() ? "-" : cells[i]);
    }
  };
  add({"Device"}, [&](const Report& r) { return label_of(r, reports); });
  add({"Floor", true}, [](const Report& r) { return format_seconds(r.floor_seconds); });
  add({"Predicted", true}, [](const Report& r) {
    return r.predicted_seconds ? format_seconds(*r.predicted_seconds) : "";
  });
  add({"Measured", true},
      [](const Report& r) { return r.timing ? format_seconds(r.timing->seconds) : ""; });
  add({"Bound"}, [](const Report& r) { return std::string(bound_text(r)); });
  add({"Execution"}, main_exec);
  add({"Prefill/s", true}, [](const Report& r) {
    return r.language_model ? format_rate(r.language_model->prefill.tokens_per_second) : "";
  });
  add({"Decode/s", true}, [](const Report& r) {
    return r.language_model ? format_rate(r.language_model->decode.tokens_per_second) : "";
  });
  add({"Memory", true}, [](const Report& r) { return format_size(r.memory_bytes); });
  add({"Fits"}, [](const Report& r) -> std::string {
    if (r.fits) return "yes";
    const auto devices = r.language_model ? r.language_model->min_devices : std::nullopt;
    return devices ? fmt::format("on {}", *devices) : "no";
  });
  add({"Max batch", true}, [](const Report& r) {
    return r.language_model ? std::to_string(r.language_model->max_batch) : "";
  });
  return comparison;
}

std::string to_json(std::span<const Report> reports) {
  std::vector<std::string> objects;
  objects.reserve(reports.size());
  for (const Report& report : reports) objects.push_back(to_json(report));
  return "[" + join(objects, ",\n") + "]";
}

}  // namespace ridgeline
