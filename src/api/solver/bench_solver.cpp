#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "api/solver/design.h"
#include "api/solver/turns.h"
#include "api/timing.h"
#include "base/fail.h"
#include "graph/constant.h"
#include "ops/linalg.h"

namespace ridgeline {
namespace {

using namespace solver;

constexpr double kRidge = 0.01;

// Enough solves for a steady median, within about a second where they are quick.
constexpr int kMinSolves = 5;
constexpr int kMaxSolves = 200;
constexpr double kSeconds = 1;

// The standard distributions differ between libraries, and a cell's data should not.
class Random {
 public:
  Tensor weights(int64_t count) {
    return fill({count}, [&] { return 0.1 + 1.9 * unit(); });
  }

  Tensor normal(Sizes shape) {
    return fill(std::move(shape), [&] {
      const double radius = std::sqrt(-2 * std::log(1 - unit()));
      return radius * std::cos(2 * std::numbers::pi * unit());
    });
  }

 private:
  double unit() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }

  template <class Draw>
  static Tensor fill(Sizes shape, const Draw& draw) {
    Tensor tensor = Tensor::empty(DType::kFloat64, std::move(shape));
    std::ranges::generate(tensor.mutable_values<double>(), draw);
    return tensor;
  }

  std::mt19937_64 engine_;
};

double error_of(RidgeSolver& solver, const Tensor& x, Random& random) {
  const int64_t n = solver.rows();
  const int64_t p = solver.columns();
  const Tensor known = random.normal({1, p});
  const Tensor weights = random.weights(n);
  const Type types[] = {{DType::kFloat64, {1, n}}, {DType::kFloat64, {1, p}}};
  const Tensor inputs[] = {x, known, filled({1, n}, 0), weights};
  const Tensor b = evaluate_op(ops::kGramVec, {}, inputs, types)[1];
  add_scaled(row(b, 0), kRidge, row(known, 0));
  const Tensor found = solver.solve(b.reshaped({p}), {weights, kRidge});
  add_scaled(found.mutable_values<double>(), -1, row(known, 0));
  return norm(found.values<double>()) / norm(row(known, 0));
}

SolverBenchResult bench_cell(const SolveShape& cell, const SolverOptions& options) {
  const Steps steps(options);
  SolverBenchResult result{.shape = cell,
                           .device = steps.device().name,
                           .device_description = steps.device().description,
                           .threads = steps.threads()};
  Random random;
  const Tensor x = random.normal({cell.n, cell.p});
  const Stopwatch setup;
  RidgeSolver solver(x, options);
  result.setup_seconds = setup.seconds();

  const auto time_one = [&] {
    const Tensor b = random.normal({cell.p});
    const RidgeOptions fresh{random.weights(cell.n), kRidge};
    const Stopwatch stopwatch;
    solver.solve(b, fresh);
    return stopwatch.seconds();
  };
  result.first_solve_seconds = time_one();
  std::vector<double> samples;
  const Stopwatch all;
  for (int i = 0; i < kMinSolves || (i < kMaxSolves && all.seconds() < kSeconds); ++i) {
    samples.push_back(time_one());
  }
  result.solve_seconds = percentile(samples, 0.5);
  result.rows_per_second = static_cast<double>(cell.n) / result.solve_seconds;
  result.target_ratio = result.rows_per_second / kTargetRowsPerSecond;
  result.info = *solver.last_solve();
  result.error = error_of(solver, x, random);
  return result;
}

}  // namespace

std::vector<SolveShape> canonical_cells() {
  return {{"wide", 2000, 2048}, {"wider", 4000, 4096}, {"tall", 8000, 1024}};
}

std::vector<SolverBenchResult> bench_solver(const std::vector<SolveShape>& cells,
                                            const SolverOptions& options) {
  for (const SolveShape& cell : cells) {
    if (cell.n >= 1 && cell.p >= 1) continue;
    fail<InputError>("the cell '{}' is {} by {}; give it at least one row and one column",
                     cell.label, cell.n, cell.p);
  }
  return in_standard_mode([&] {
    std::vector<SolverBenchResult> results;
    results.reserve(cells.size());
    for (const SolveShape& cell : cells) results.push_back(bench_cell(cell, options));
    return results;
  });
}

}  // namespace ridgeline
