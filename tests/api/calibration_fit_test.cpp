#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "api/calibration/fit.h"

namespace ridgeline {
namespace {

TEST(CalibrationFit, RecoversACostThroughNoiseAndOutliers) {
  const ThreadProfile profile{1, 1e11, {{1e5, 2e11, 1e11}, {1e9, 2e10, 1e10}}};
  const KernelCost truth{.call_seconds = 4e-6,
                         .element_flops = 30,
                         .arithmetic = 1.6,
                         .weights = 2,
                         .traffic = 0.6,
                         .overlap = 0.8};
  std::minstd_rand random(1);
  const auto between = [&](double least, double most) {
    return least * std::pow(most / least, static_cast<double>(random() % 1000) / 1000);
  };
  const auto draw = [&] {
    const StepWork work{.flops = between(1e5, 1e9),
                        .elements = between(1e3, 1e6),
                        .weight_bytes = between(1e3, 1e7),
                        .inner_bytes = between(1e4, 1e7)};
    return IdealSeconds(work, 1e8, profile, Device{.l2_bytes = 1 << 20});
  };

  std::vector<Sample> samples;
  for (int i = 0; i < 80; ++i) {
    const IdealSeconds ideal = draw();
    samples.push_back({ideal, ideal.at(truth) * between(0.97, 1.03) * (i % 10 == 0 ? 5 : 1)});
  }
  const KernelCost fitted = fit_cost(samples);
  for (int i = 0; i < 50; ++i) {
    const IdealSeconds unseen = draw();
    EXPECT_NEAR(unseen.at(fitted) / unseen.at(truth), 1, 0.1);
  }
  EXPECT_NEAR(fitted.program, KernelCost().program, 0.05);  // No sample has a program.
}

}  // namespace
}  // namespace ridgeline
