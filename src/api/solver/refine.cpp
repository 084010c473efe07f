#include "api/solver/refine.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace ridgeline::solver {
namespace {

constexpr int kMaxIterations = 30;

// It has stalled when this many iterations in a row have not halved the residual.
constexpr int kPatience = 2;

// With any useful factor the best step is near the whole one. Far from it, rounding has taken over.
constexpr double kMaxStretch = 16;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double worst_of(Values errors) {
  return all_finite(errors) ? largest_magnitude(errors) : kInfinity;
}

double ratio(double error, double size) {
  if (error == 0) return 0;
  return std::isfinite(size) ? error / size : kInfinity;
}

// The conjugate-gradient recurrence, for each right-hand side on its own.
class Directions {
 public:
  // The correction, made conjugate to the last step.
  const Tensor& next(Tensor correction) {
    for (int64_t k = 0; k < std::ssize(curvatures_); ++k) {
      if (curvatures_[k] == 0) continue;
      const double overlap = dot(row(correction, k), row(images_, k)) / curvatures_[k];
      add_scaled(row(correction, k), -overlap, row(steps_, k));
    }
    steps_ = std::move(correction);
    return steps_;
  }

  // Moves `trial` to the best point on the line from `from` through it.
  void settle(const Point& from, const Point& trial, Values errors) {
    images_ = from[kResidual].clone();
    curvatures_.assign(errors.size(), 0);
    for (int64_t k = 0; k < std::ssize(errors); ++k) {
      add_scaled(row(images_, k), -1, row(trial[kResidual], k));
      const double curvature = dot(row(steps_, k), row(images_, k));
      const double stretch = dot(row(steps_, k), row(from[kResidual], k)) / curvature;
      if (errors[k] <= kTolerance || !(stretch > 1 / kMaxStretch && stretch < kMaxStretch))
        continue;
      curvatures_[k] = curvature;
      for (size_t part = 0; part < trial.size(); ++part) {
        const Values old = row(from[part], k);
        const std::span<double> values = row(trial[part], k);
        for (size_t i = 0; i < old.size(); ++i) values[i] += (stretch - 1) * (values[i] - old[i]);
      }
    }
  }

 private:
  Tensor steps_;
  Tensor images_;                   // The matrix times the steps.
  std::vector<double> curvatures_;  // 0 where the recurrence starts anew.
};

}  // namespace

Refined refine(const System& system) {
  Point point = system.start();
  const int64_t count = count_of(point[kResidual]);
  std::vector<double> least(count, kInfinity);
  Directions directions;
  for (int iteration = 1, idle = 0;; ++iteration) {
    Point trial = system.advance(point, directions.next(system.correction(point[kResidual])));
    const std::vector<double> errors = system.estimate(trial);
    ++idle;
    for (int64_t k = 0; k < count; ++k) {
      const double size = norm(row(trial[kResidual], k));
      if (!(size < least[k] / 2)) continue;
      least[k] = size;
      if (errors[k] > kTolerance) idle = 0;
    }
    const bool last = idle >= kPatience || iteration == kMaxIterations;
    if (last || worst_of(errors) <= kTolerance) {
      Refined refined{trial[kBeta], iteration, worst_of(system.measure(trial))};
      if (last || refined.converged()) return refined;
    }
    directions.settle(point, trial, errors);
    point = std::move(trial);
  }
}

BackwardError::BackwardError(Tensor b, double least_norm, Values diagonal, int64_t rows)
    : b_(std::move(b)),
      norm_(least_norm),
      // The trace over the rank.
      scaled_norm_(
          std::max(1.0, static_cast<double>(diagonal.size()) / static_cast<double>(rows))) {
  for (const double element : diagonal) {
    roots_.push_back(std::sqrt(element));
    inverse_roots_.push_back(1 / roots_.back());
  }
}

std::vector<double> BackwardError::operator()(const Tensor& residual, const Tensor& beta) const {
  const Tensor scaled_residual = scaled(residual, inverse_roots_);
  const Tensor scaled_beta = scaled(beta, roots_);
  const Tensor scaled_b = scaled(b_, inverse_roots_);
  std::vector<double> errors;
  for (int64_t k = 0; k < count_of(beta); ++k) {
    const auto error = [k](const Tensor& r, double a, const Tensor& x, const Tensor& b) {
      return ratio(norm(row(r, k)), a * norm(row(x, k)) + norm(row(b, k)));
    };
    const double both[] = {error(residual, norm_, beta, b_),
                           error(scaled_residual, scaled_norm_, scaled_beta, scaled_b)};
    errors.push_back(worst_of(both));
  }
  return errors;
}

std::vector<double> BackwardError::estimate(const Tensor& root_residual, const Tensor& beta) const {
  std::vector<double> errors;
  errors.reserve(count_of(beta));
  for (int64_t k = 0; k < count_of(beta); ++k) {
    errors.push_back(ratio(std::sqrt(norm_) * norm(row(root_residual, k)),
                           norm_ * norm(row(beta, k)) + norm(row(b_, k))));
  }
  return errors;
}

}  // namespace ridgeline::solver
