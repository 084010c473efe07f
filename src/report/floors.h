// The least time that a report's steps can take.
#pragma once

#include "ridgeline/report.h"

namespace ridgeline {

// Sets every floor from these constants, which become the report's `resolved.roofline`.
void add_floors(Report& report, const DeviceRoofline& roofline);

}  // namespace ridgeline
