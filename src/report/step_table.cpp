#include "report/step_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "report/fields.h"
#include "report/summary.h"
#include "report/table.h"

namespace ridgeline {
namespace {

constexpr size_t kKernelWidth = 18;
constexpr size_t kOutputWidth = 20;

struct Column {
  Table::Column heading;
  std::function<std::string(const StepGroup&, const StepReport&)> cell;
};

Table table_of(const Report& report, std::span<const StepGroup> groups,
               const std::vector<Column>& columns, bool with_notes = false) {
  std::vector<Table::Column> headings(columns.size());
  std::ranges::transform(columns, headings.begin(), &Column::heading);
  Table table(std::move(headings));
  for (const StepGroup& group : groups) {
    const StepReport& step = report.steps[group.steps[0]];
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const Column& column : columns) cells.push_back(column.cell(group, step));
    table.add_row(std::move(cells));
    if (!with_notes) continue;
    for (const std::string& note : notes_of(step)) table.add_note(note);
  }
  return table;
}

Column time_column(std::string title, double StepGroup::* seconds) {
  return {{std::move(title), true},
          [seconds](const StepGroup& group, auto&) { return format_seconds(group.*seconds); }};
}

std::string share_text(const Report& report, double seconds) {
  const double whole = seconds_of(report);
  return whole > 0 ? fmt::format("{:.1f}%", 100 * seconds / whole) : "-";
}

Column share_column(const Report& report) {
  return {{"Share", true},
          [&report](const StepGroup& group, auto&) { return share_text(report, group.seconds); }};
}

Column exec_column() {
  return {{"Execution"}, [](auto&, auto& step) { return step.exec ? exec_text(step) : "-"; }};
}

Column bound_column() {
  return {{"Bound"}, [](auto&, auto& step) { return std::string(bound_text(step)); }};
}

std::string distance_text(const StepGroup& group, const StepReport& /*step*/) {
  if (group.floor_seconds <= 0) return "-";
  const double distance = group.seconds / group.floor_seconds;
  return distance < 1000 ? format_rate(distance) + "x" : ">999x";
}

}  // namespace

std::string top_steps_table(const Report& report, std::span<const StepGroup> groups, size_t rows,
                            size_t width) {
  if (groups.empty()) return "The plan has no steps.\n";
  std::vector<StepGroup> top(groups.begin(), groups.begin() + std::min(rows, groups.size()));
  const Basis basis = basis_of(report);
  std::vector<Column> columns = {
      {{"Count", true}, [](auto& group, auto&) { return std::to_string(group.steps.size()); }},
      {{"Kernel"},
       [](auto&, auto& step) { return elide(printable(short_kernel(step)), kKernelWidth); }},
      exec_column(),
      bound_column(),
      time_column(basis == Basis::kMeasured    ? "Time"
                  : basis == Basis::kPredicted ? "Predicted"
                                               : "Floor",
                  &StepGroup::seconds),
      share_column(report)};
  if (basis == Basis::kMeasured) columns.push_back({{"Over floor", true}, distance_text});

  // The names take the room that is left, and the shapes what the names do not need.
  const size_t room = width - table_of(report, top, columns).width() - 2;
  std::vector<std::string> names(top.size());
  std::ranges::transform(top, names.begin(), &StepGroup::name);
  shorten(names, room);
  for (size_t i = 0; i < top.size(); ++i) top[i].name = names[i];
  columns.insert(columns.begin(),
                 {{"Longest steps"}, [](auto& group, auto&) { return group.name; }});
  columns.insert(columns.begin() + 3, {{"Output"}, [](auto&, auto& step) {
                                         return elide(shapes_text(step.outputs), kOutputWidth);
                                       }});
  if (table_of(report, top, columns).width() > width) columns.erase(columns.begin() + 3);

  size_t others = 0;
  double seconds = 0;
  for (const StepGroup& group : groups.subspan(top.size())) {
    others += group.steps.size();
    seconds += group.seconds;
  }
  const std::string table = table_of(report, top, columns).to_string();
  if (others == 0) return table;
  return table + fmt::format("and {} with {} ({}); --all-steps lists them all\n",
                             counted(others, "other step"), format_seconds(seconds),
                             share_text(report, seconds));
}

std::string every_step_table(const Report& report) {
  std::vector<Column> columns = {
      {{"Step", true}, [](auto& group, auto&) { return std::to_string(group.steps[0]); }},
      {{"Kernel"}, [](auto&, auto& step) { return step.kernel; }},
      exec_column(),
      {{"Output"}, [](auto&, auto& step) { return shapes_text(step.outputs); }},
      {{"Work", true}, [](auto& group, auto&) { return format_quantity(group.flops, "FLOP"); }},
      {{"Traffic", true}, [](auto& group, auto&) { return format_bytes(group.bytes); }},
      bound_column(),
      time_column("Floor", &StepGroup::floor_seconds)};
  if (report.predicted_seconds) {
    columns.push_back(time_column("Predicted", &StepGroup::predicted_seconds));
  }
  if (report.timing) columns.push_back(time_column("Time", &StepGroup::measured_seconds));
  columns.push_back(share_column(report));
  if (report.timing) columns.push_back({{"Over floor", true}, distance_text});
  columns.push_back({{"Nodes"}, [](auto& group, auto& step) {
                       if (step.conversion || step.nodes.size() < 2) return group.name;
                       return fmt::format("{} +{}", group.name, step.nodes.size() - 1);
                     }});
  return table_of(report, single_steps(report), columns, /*with_notes=*/true).to_string();
}

}  // namespace ridgeline
