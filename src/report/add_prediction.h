// A calibrated device's prediction, in a report.
#pragma once

#include "plan/prediction.h"
#include "ridgeline/report.h"

namespace ridgeline {

// Sets predicted_seconds, for the report's threads, or says in prediction_note why it cannot. Does
// nothing for a device that was never calibrated.
void add_prediction(Report& report, const Plan& plan, const MemoryLayout& layout,
                    const PackedWeights& packed);

}  // namespace ridgeline
