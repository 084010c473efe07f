#include "report/add_prediction.h"

#include <fmt/core.h>

namespace ridgeline {
namespace {

// The share of the time from which rough steps are worth a warning.
constexpr double kNotableShare = 0.1;

bool has_no_path(const StepReport& step) {
  return step.exec && step.exec->verdict == Verdict::kNoPath;
}

}  // namespace

void add_prediction(Report& report, const Plan& plan, const MemoryLayout& layout,
                    const PackedWeights& packed) {
  if (plan.device.calibration == nullptr) return;
  const Prediction prediction = std::ranges::any_of(report.steps, has_no_path)
                                    ? Prediction{.refusal = "some steps cannot run on this device"}
                                    : predict(plan, layout, packed, report.threads);
  if (!prediction.refusal.empty()) {
    report.prediction_note = "No prediction: " + prediction.refusal + '.';
    return;
  }
  double total = 0;
  for (size_t i = 0; i < report.steps.size(); ++i) {
    report.steps[i].predicted_seconds = prediction.seconds[i];
    total += prediction.seconds[i];
  }
  report.predicted_seconds = total;
  if (prediction.rough_seconds > kNotableShare * total) {
    report.prediction_note = fmt::format(
        "The prediction is rough: {:.0f}% of it is for reference kernels, or others that "
        "calibration does not time.",
        100 * prediction.rough_seconds / total);
  }
}

}  // namespace ridgeline
