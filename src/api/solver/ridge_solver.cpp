#include <algorithm>
#include <cmath>

#include "api/solver/arguments.h"
#include "api/solver/resident.h"
#include "api/solver/turns.h"
#include "base/dtype.h"
#include "base/fail.h"

namespace ridgeline {

using namespace solver;

class RidgeSolver::State {
 public:
  State(const MatrixView& x, const SolverOptions& options) : resident(x, options) {}

  RidgeFit solve(const Tensor& array, bool has_y, const RidgeOptions& options, bool intercept) {
    const Design& design = resident.design();
    const Tensor vectors = has_y ? read_vectors(array, "y", design.rows(), "row")
                                 : read_vectors(array, "b", design.columns(), "column");
    Solution solution = resident.solve(vectors, has_y, checked(options), options.ridge, intercept);
    RidgeFit fit = to_fit(solution.beta, solution.intercepts, array.rank() == 1);
    last = std::move(solution.info);
    return fit;
  }

  SolverReport explain(const RidgeOptions& options, int64_t count, bool measure) {
    if (count < 1) fail<InputError>("count is {}; ask for at least one right-hand side", count);
    const Tensor weights = checked(options);
    const ProblemSize size = resident.size_of(count, weights.values<double>(), options.ridge);
    Route route = resident.first_route(size);
    const Trace trace = measure ? traced(weights, options.ridge, count, route)
                                : Trace{operations_of(route, resident.design().x(), size)};
    SolverReport report{route.form, route.precision, resident.steps().explain(trace)};
    // The plan knows neither what is resident nor that each iteration reuses the last one's
    // vectors.
    report.plan.weight_bytes = resident.resident_bytes();
    report.plan.peak_bytes = report.plan.weight_bytes + working_bytes(report.plan);
    report.plan.fits = report.plan.peak_bytes <= resident.steps().device().memory_bytes;
    return report;
  }

  std::mutex mutex;
  Resident resident;
  std::optional<SolveInfo> last;

 private:
  // Returns the weights.
  Tensor checked(const RidgeOptions& options) const {
    check_ridge(options.ridge);
    return read_weights(options.weights, resident.design().rows());
  }

  // Of the second of two solves, as the first faults in the memory.
  Trace traced(const Tensor& weights, double ridge, int64_t count, Route& route) {
    const Tensor b = filled({count, resident.design().columns()}, 0);
    for (int64_t i = 0; i < b.size(); ++i) b.mutable_values<double>()[i] = std::sin(i * i + 1);
    resident.solve(b.clone(), false, weights, ridge, false);
    resident.forget_weights();
    Trace trace;
    const Steps::Tracing tracing(resident.steps(), trace);
    const SolveInfo info = resident.solve(b, false, weights, ridge, false).info;
    route = {info.form, info.precision};
    return trace;
  }

  // Each kernel keeps the scratch and the outputs of its largest step.
  static uint64_t working_bytes(const Report& report) {
    std::map<std::string, uint64_t> kept;
    for (const StepReport& step : report.steps) {
      uint64_t bytes = step.scratch_bytes;
      for (const StepReport::Port& port : step.outputs) {
        bytes += element_count(port.shape) * dtype_size(port.dtype);
      }
      kept[step.kernel] = std::max(kept[step.kernel], bytes);
    }
    uint64_t total = 0;
    for (const auto& [kernel, bytes] : kept) total += bytes;
    return total;
  }
};

RidgeSolver::RidgeSolver(const MatrixView& x, const SolverOptions& options)
    : state_(in_standard_mode([&] { return std::make_unique<State>(x, options); })) {}

RidgeSolver::~RidgeSolver() = default;
RidgeSolver::RidgeSolver(RidgeSolver&&) noexcept = default;
RidgeSolver& RidgeSolver::operator=(RidgeSolver&&) noexcept = default;

int64_t RidgeSolver::rows() const { return state_->resident.design().rows(); }
int64_t RidgeSolver::columns() const { return state_->resident.design().columns(); }

Tensor RidgeSolver::solve(const Tensor& b, const RidgeOptions& options) {
  return in_turn(state_->mutex, [&] { return state_->solve(b, false, options, false).coef; });
}

RidgeFit RidgeSolver::fit(const Tensor& y, const RidgeOptions& options, bool intercept) {
  return in_turn(state_->mutex, [&] { return state_->solve(y, true, options, intercept); });
}

std::optional<SolveInfo> RidgeSolver::last_solve() const {
  return in_turn(state_->mutex, [&] { return state_->last; });
}

SolverReport RidgeSolver::explain(const RidgeOptions& options, int64_t count, bool measure) {
  return in_turn(state_->mutex, [&] { return state_->explain(options, count, measure); });
}

}  // namespace ridgeline
