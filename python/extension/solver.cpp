#include "solver.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "convert.h"
#include "gil.h"
#include "ridgeline/session.h"
#include "ridgeline/solver.h"

namespace ridgeline::python {
namespace {

void make_solver_options(SolverOptions* options, const SessionOptions& session,
                         const std::optional<std::string>& form, bool mixed_precision, bool copy) {
  SolverOptions made{session.device, session.threads, std::nullopt, mixed_precision, copy};
  if (form) made.form = solve_form_from_string(*form);
  std::construct_at(options, std::move(made));
}

// The arrays of one call, by the names that errors give them. "weights" may be missing.
struct Arrays {
  explicit Arrays(const nb::dict& arrays) : borrowed(arrays) {
    if (arrays.contains("weights")) weights = borrowed.tensors().at("weights");
  }

  const Tensor& operator[](std::string_view name) const { return borrowed.tensors().at(name); }

  BorrowedTensors borrowed;
  std::optional<Tensor> weights;
};

nb::dict to_dict(const RidgeFit& fit) {
  return to_arrays({{"coef", fit.coef}, {"intercept", fit.intercept}});
}

// A solver, with the array that it may be using in place.
struct HeldSolver {
  HeldSolver(nb::handle x, const SolverOptions& options)
      : matrix(std::in_place, x),
        solver(without_gil([&] { return RidgeSolver(matrix->view(), options); })) {
    if (options.copy) matrix.reset();
  }

  nb::object solve(const nb::dict& given, double ridge) {
    const Arrays arrays(given);
    const Tensor beta =
        without_gil([&] { return solver.solve(arrays["b"], {arrays.weights, ridge}); });
    return to_arrays(TensorMap{{"beta", beta}})["beta"];
  }

  nb::dict fit(const nb::dict& given, double ridge, bool intercept) {
    const Arrays arrays(given);
    return to_dict(
        without_gil([&] { return solver.fit(arrays["y"], {arrays.weights, ridge}, intercept); }));
  }

  std::string explain(const nb::dict& given, double ridge, int64_t count, bool measure) {
    const Arrays arrays(given);
    return without_gil(
        [&] { return to_json(solver.explain({arrays.weights, ridge}, count, measure)); });
  }

  std::string last_solve() const {
    const std::optional<SolveInfo> info = without_gil([&] { return solver.last_solve(); });
    return info ? to_json(*info) : "null";
  }

  std::optional<BorrowedMatrix> matrix;
  RidgeSolver solver;
};

void add_batch(RidgeAccumulator& accumulator, nb::handle x, const nb::dict& given) {
  const BorrowedMatrix matrix(x);
  const Arrays arrays(given);
  without_gil([&] { accumulator.add(matrix.view(), arrays["y"], arrays.weights); });
}

nb::dict fit_batches(const RidgeAccumulator& accumulator, double ridge, bool intercept) {
  return to_dict(without_gil([&] { return accumulator.fit(ridge, intercept); }));
}

nb::bytes serialize(const RidgeAccumulator& accumulator) {
  const std::string bytes = without_gil([&] { return accumulator.serialize(); });
  return nb::bytes(bytes.data(), bytes.size());
}

RidgeAccumulator deserialize(const nb::bytes& bytes, const SolverOptions& options) {
  return RidgeAccumulator::deserialize({bytes.c_str(), bytes.size()}, options);
}

std::string bench_cells(
    const std::optional<std::vector<std::tuple<nb::str, int64_t, int64_t>>>& given,
    const SolverOptions& options) {
  std::vector<SolveShape> cells = canonical_cells();
  if (given) {
    cells.clear();
    for (const auto& [label, n, p] : *given) cells.push_back({from_str(label), n, p});
  }
  return without_gil([&] { return to_json(bench_solver(cells, options)); });
}

}  // namespace

void define_solver(nb::module_& module) {
  const auto any = nb::arg().none();
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<SolverOptions>(module, "SolverOptions")
      .def("__init__", make_solver_options, nb::arg(), any, nb::arg(), nb::arg());
  nb::class_<HeldSolver>(module, "RidgeSolver")
      .def(nb::init<nb::handle, const SolverOptions&>(), any, nb::arg())
      .def("shape",
           [](const HeldSolver& held) {
             return std::tuple(held.solver.rows(), held.solver.columns());
           })
      .def("solve", &HeldSolver::solve)
      .def("fit", &HeldSolver::fit)
      .def("explain", &HeldSolver::explain)
      .def("last_solve", &HeldSolver::last_solve);
  nb::class_<RidgeAccumulator>(module, "RidgeAccumulator")
      .def(nb::init<int64_t, const SolverOptions&>())
      .def("rows", &RidgeAccumulator::rows, released)
      .def("columns", &RidgeAccumulator::columns)
      .def("add", add_batch, any, nb::arg())
      .def("merge", &RidgeAccumulator::merge, released)
      .def("fit", fit_batches)
      .def("serialize", serialize)
      .def_static("deserialize", deserialize);
  module.def("bench_solver", bench_cells, any, nb::arg());
}

}  // namespace ridgeline::python
