// Iterative refinement: from an inexact factor to a solution as good as float64 allows.
//
// Each iteration solves with the factor, takes that whole step, and measures the true residual
// there. The difference between two residuals is the matrix times the step, so conjugate gradients
// come at no further pass over X. They remove the few directions that a float32 factor gets wrong.
#pragma once

#include <vector>

#include "api/solver/vectors.h"

namespace ridgeline::solver {

// The backward error at which a solution is accepted. Computing the residual alone errs by a tenth
// of it, as does a direct solve in float64.
inline constexpr double kTolerance = 4e-15;

// Sets of vectors that are all affine in the unknown: the residual, the coefficients β, and any
// others that a system keeps.
using Point = std::vector<Tensor>;
inline constexpr size_t kResidual = 0;
inline constexpr size_t kBeta = 1;

// A positive definite system whose solution gives β, for several right-hand sides.
class System {
 public:
  virtual ~System() = default;

  // Where the unknown is zero.
  virtual Point start() const = 0;

  // About the step that would cancel the residual.
  virtual Tensor correction(const Tensor& residual) const = 0;

  // With a residual that is computed afresh, from X.
  virtual Point advance(const Point& point, const Tensor& step) const = 0;

  // The backward errors that the residuals suggest, and the true ones, which may cost a pass.
  virtual std::vector<double> estimate(const Point& point) const = 0;
  virtual std::vector<double> measure(const Point& point) const { return estimate(point); }
};

struct Refined {
  Tensor beta;
  int iterations = 0;
  double backward_error = 0;  // The worst. Infinite if any is not a number.

  bool converged() const { return backward_error <= kTolerance; }
};

// Goes on until it converges or stalls.
Refined refine(const System& system);

// ‖r‖ / (‖A‖·‖β‖ + ‖b‖) for Aβ = b, or the same after scaling A to a unit diagonal if that is
// larger. Without the second, columns of small scale could be all wrong.
class BackwardError {
 public:
  // `least_norm` must not exceed ‖A‖₂, which keeps the error on the safe side. `diagonal` may be
  // rough. X has `rows` rows.
  BackwardError(Tensor b, double least_norm, Values diagonal, int64_t rows);

  std::vector<double> operator()(const Tensor& residual, const Tensor& beta) const;

  // The first measure, for a residual that is about √‖A‖ times `root_residual`.
  std::vector<double> estimate(const Tensor& root_residual, const Tensor& beta) const;

 private:
  Tensor b_;
  double norm_;
  double scaled_norm_;
  std::vector<double> roots_;
  std::vector<double> inverse_roots_;
};

}  // namespace ridgeline::solver
