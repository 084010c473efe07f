#include "report/floors.h"

#include <algorithm>

#include "device/units.h"

namespace ridgeline {

void add_floors(Report& report, const DeviceRoofline& roofline) {
  report.floor_seconds = 0;
  report.hardware_floor_seconds = 0;
  for (StepReport& step : report.steps) {
    const double bytes = roofline.activations_in_cache ? step.compulsory_bytes : step.bytes;
    step.memory_seconds = bytes / roofline.bytes_per_second;
    step.compute_seconds = step.flops / peak_of(roofline, step.unit);
    step.floor_seconds = std::max(step.memory_seconds, step.compute_seconds);
    step.hardware_floor_seconds =
        std::max(step.memory_seconds, step.flops / peak_of(roofline, step.hardware_unit));
    report.floor_seconds += step.floor_seconds;
    report.hardware_floor_seconds += step.hardware_floor_seconds;
  }
  report.resolved.roofline = roofline;
}

}  // namespace ridgeline
