// The solver's results for a terminal.
#include <fmt/core.h>

#include "base/fail.h"
#include "report/fields.h"
#include "report/solved.h"
#include "report/table.h"
#include "ridgeline/format.h"
#include "ridgeline/solver.h"

namespace ridgeline {
namespace {

std::string route_text(SolveForm form, DType precision) {
  return fmt::format("{}, {} factor", to_string(form), dtype_name(precision));
}

}  // namespace

std::string_view to_string(SolveForm form) { return form == SolveForm::kDual ? "dual" : "primal"; }

SolveForm solve_form_from_string(std::string_view name) {
  for (const SolveForm form : {SolveForm::kPrimal, SolveForm::kDual}) {
    if (name == to_string(form)) return form;
  }
  fail<InputError>("there is no form '{}'; use 'primal' or 'dual', or leave it out", name);
}

std::string to_text(const SolveInfo& info) {
  std::string text;
  for (const std::string& fallback : info.fallbacks) text += field("Gave up", fallback);
  text += field("Form", route_text(info.form, info.precision));
  if (!info.backward_error) return text;
  return text + field("Refined", fmt::format("to a backward error of {:.1e}, in iteration {}",
                                             *info.backward_error, info.iterations));
}

std::string to_text(const Solved& solved) {
  return to_text(solved.info) + "\n" + to_text(solved.outputs);
}

std::string to_text(const SolverReport& report) {
  return field("Form", route_text(report.form, report.precision)) + to_text(report.plan);
}

std::string to_text(const std::vector<SolverBenchResult>& results) {
  if (results.empty()) return "";
  Table table({{"Cell"},
               {"n", true},
               {"p", true},
               {"Rows/s", true},
               {"To target", true},
               {"Solve", true},
               {"Set-up", true},
               {"Form"},
               {"Error", true}});
  for (const SolverBenchResult& result : results) {
    table.add_row(
        {result.shape.label, std::to_string(result.shape.n), std::to_string(result.shape.p),
         fmt::format("{:.0f}", result.rows_per_second), fmt::format("{:.2f}x", result.target_ratio),
         format_seconds(result.solve_seconds), format_seconds(result.setup_seconds),
         route_text(result.info.form, result.info.precision), fmt::format("{:.1e}", result.error)});
  }
  const SolverBenchResult& first = results.front();
  return device_field(fmt::format("{} ({})", first.device, first.device_description),
                      first.threads) +
         field("Target", fmt::format("{:.0f} rows/s, with fresh weights in every solve",
                                     kTargetRowsPerSecond)) +
         "\n" + table.to_string();
}

}  // namespace ridgeline
