#include "api/calibration/fit.h"

#include <array>
#include <cmath>

namespace ridgeline {
namespace {

constexpr std::array kFigures{&KernelCost::call_seconds,  &KernelCost::cold_seconds,
                              &KernelCost::element_flops, &KernelCost::arithmetic,
                              &KernelCost::program,       &KernelCost::weights,
                              &KernelCost::traffic,       &KernelCost::overlap};

// A relative error counts as its square up to about here, and in proportion beyond.
constexpr double kUsualError = 0.1;

// Moving a figure from its default by a factor of e must mend about one usual error.
constexpr double kPull = 0.02;

// Every kernel runs programs on the loops that were timed alone, so that figure must not stand in
// for something that the model lacks.
constexpr double kProgramPull = 5;

// Models spend their time in long steps, so a step counts for more up to this length.
constexpr double kLongStep = 200e-6;

constexpr int kMaxSweeps = 400;

double loss(std::span<const Sample> samples, const KernelCost& cost) {
  double sum = 0;
  for (const Sample& sample : samples) {
    const double weight = std::sqrt(std::min(sample.seconds / kLongStep, 1.0));
    sum += weight * std::hypot(std::log(sample.ideal.at(cost) / sample.seconds), kUsualError);
  }
  const KernelCost usual;
  for (const auto figure : kFigures) {
    const double pull = figure == &KernelCost::program ? kProgramPull : kPull;
    sum += pull * (std::hypot(std::log(cost.*figure / usual.*figure), 1.0) - 1);
  }
  return sum;
}

}  // namespace

// A pattern search in ever finer steps. They are factors, so every figure stays positive, and two
// figures may move against each other, as one part of the work can often stand in for another.
KernelCost fit_cost(std::span<const Sample> samples) {
  KernelCost best;
  double least = loss(samples, best);
  double step = 2;
  for (int sweep = 0; sweep < kMaxSweeps && step > 1.005; ++sweep) {
    const double before = least;
    for (const auto up : kFigures) {
      for (const auto down : kFigures) {
        for (const double factor : {step, 1 / step}) {
          if (up != down && factor != step) continue;
          KernelCost trial = best;
          trial.*up *= factor;
          if (up != down) trial.*down /= factor;
          if (trial.overlap > 1) continue;
          if (const double tried = loss(samples, trial); tried < least) {
            least = tried;
            best = trial;
          }
        }
      }
    }
    if (least > before * (1 - 1e-4)) step = std::sqrt(step);
  }
  return best;
}

}  // namespace ridgeline
