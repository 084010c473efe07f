// What calibration found, for a terminal: a column for each thread count.
#include <fmt/core.h>

#include "report/fields.h"
#include "report/table.h"
#include "ridgeline/format.h"

namespace ridgeline {
namespace {

using Profile = CalibrationResult::Profile;

// A shared virtual machine that is otherwise idle stays well below this.
constexpr double kBusyNoise = 0.5;

// With every core at work the clock falls, but not this far.
constexpr double kLeastScaling = 0.6;

// A core that others hold all the time shows in no spread of the timings.
bool was_busy(const CalibrationResult& result) {
  const Profile& all = result.profiles.back();
  return result.noise > kBusyNoise ||
         all.fp32_flops_per_second <
             kLeastScaling * all.threads * result.profiles.front().fp32_flops_per_second;
}

Table table_with(std::string title, const CalibrationResult& result) {
  std::vector<Table::Column> columns{{std::move(title)}};
  for (const Profile& profile : result.profiles) {
    columns.push_back(
        {fmt::format("{} thread{}", profile.threads, profile.threads == 1 ? "" : "s"), true});
  }
  return Table(std::move(columns));
}

// A row for each item of a list that the profiles have.
template <class Item, class Cell>
void add_rows(Table& table, const CalibrationResult& result, std::vector<Item> Profile::* list,
              const Cell& cell) {
  for (const Item& first : result.profiles.front().*list) {
    if (first.name.starts_with("reference")) continue;  // Many, and never meant to be fast.
    std::vector<std::string> cells{first.name == "cpu" ? "all together" : first.name};
    for (const Profile& profile : result.profiles) {
      const auto item = std::ranges::find(profile.*list, first.name, &Item::name);
      cells.push_back(item != (profile.*list).end() ? cell(*item) : "");
    }
    table.add_row(std::move(cells));
  }
}

}  // namespace

std::string to_text(const CalibrationResult& result) {
  std::string text = field("Device", fmt::format("{} ({})", result.device, result.description)) +
                     field("Measured", fmt::format("{} round{} in {:.1f} s, with {:.0f}% noise",
                                                   result.rounds, result.rounds == 1 ? "" : "s",
                                                   result.seconds, 100 * result.noise)) +
                     field("Saved", printable(result.path.string()));
  if (result.profiles.empty()) return text;

  Table rates = table_with("Peak, and read / copy", result);
  std::vector<std::string> peaks{"fp32"};
  for (const Profile& profile : result.profiles) {
    peaks.push_back(format_quantity(profile.fp32_flops_per_second, "FLOP/s"));
  }
  rates.add_row(std::move(peaks));
  add_rows(rates, result, &Profile::levels, [](const CalibrationResult::Level& level) {
    return fmt::format("{:.1f} / {:.1f} GB/s", level.read_bytes_per_second / 1e9,
                       level.copy_bytes_per_second / 1e9);
  });

  Table kernels = table_with("Efficiency (error of fit)", result);
  add_rows(kernels, result, &Profile::kernels, [](const CalibrationResult::Kernel& kernel) {
    return fmt::format("{:.0f}% ({:2.0f}%)", 100 * kernel.efficiency, 100 * kernel.error);
  });
  text += '\n' + rates.to_string() + '\n' + kernels.to_string();
  if (was_busy(result)) {
    text +=
        "\nThe machine was busy, so predictions may be long. Calibrate again when it is idle.\n";
  }
  return text;
}

}  // namespace ridgeline
