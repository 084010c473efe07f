// Reports side by side, as a rule of one model on several devices. Nothing here is escaped yet.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/table.h"
#include "ridgeline/report.h"

namespace ridgeline {

// Devices are ranked by their floors, the one time that all of them have.
struct Comparison {
  std::string verdict;
  std::vector<Table::Column> columns;          // The device, its floor, and then others.
  std::vector<std::vector<std::string>> rows;  // One for each report, in their order.
  std::string title;
};

// Throws InputError if there are no reports.
Comparison compare_reports(std::span<const Report> reports);

}  // namespace ridgeline
