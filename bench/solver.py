"""The ridge solver against SciPy's primal form and NumPy's dual form, with fresh weights.

Every engine gets the same data and threads, and a process of its own. They take turns.
"""

import os
import statistics
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from time import perf_counter

import numpy as np

from bench import accuracy
from bench.remote import Remote
from bench.rounds import Summary, turn_order
from bench.solver_engines import ENGINES, Build, Floats, Solve

# The canonical cells, and ten times the tall one's rows to show how the time grows.
CELLS = [(2000, 2048), (4000, 4096), (8000, 1024), (80_000, 1024)]

TOLERANCE = 1e-6
MAX_DUAL_ASPECT = 2  # With more rows for each column, the dual form is only slower.
SOLVES_IN_A_ROUND = 3


class Worker:
    """Holds the quickest of an engine's variants."""

    def __init__(self, engine: str, shape: tuple[int, int], threads: int) -> None:
        self._shape = shape
        x = np.random.default_rng(0).standard_normal(shape)
        builds = ENGINES[engine]
        builds[0](np.eye(8), threads)(np.ones(8), np.ones(8))  # Imports are not set-up.

        def trial(build: Build) -> float:
            solve = build(x, threads)
            return min(self._time_one(solve)[0] for _ in range(SOLVES_IN_A_ROUND))

        self._random = np.random.default_rng(1)
        best = min(builds, key=trial) if len(builds) > 1 else builds[0]

        self._random = np.random.default_rng(2)
        start = perf_counter()
        self._solve = best(x, threads)
        setup_seconds = perf_counter() - start
        seconds, beta = self._time_one(self._solve)
        self._first = setup_seconds + seconds, beta

    def first(self) -> tuple[float, Floats]:
        """The time of the set-up with the first solve, and that solution."""
        return self._first

    def round(self) -> float:
        return statistics.median(self._time_one(self._solve)[0] for _ in range(SOLVES_IN_A_ROUND))

    def blas(self) -> str:
        pools = import_module("threadpoolctl").threadpool_info()
        return ", ".join(
            sorted({f"{p['internal_api']} for {p.get('architecture')}" for p in pools})
        )

    def _time_one(self, solve: Solve) -> tuple[float, Floats]:
        n, p = self._shape
        b, weights = self._random.standard_normal(p), self._random.uniform(0.1, 2, n)
        start = perf_counter()
        beta = solve(b, weights)
        return perf_counter() - start, beta


@dataclass(frozen=True)
class Measurement:
    seconds: Summary
    first_seconds: float
    relative_error: float  # Against SciPy.


@dataclass(frozen=True)
class Result:
    n: int
    p: int
    blas: str  # SciPy's kernels.
    engines: dict[str, Measurement]

    @property
    def label(self) -> str:
        return f"{self.n} \N{MULTIPLICATION SIGN} {self.p}"


def measure(threads: int, rounds: int, cells: Sequence[tuple[int, int]] = CELLS) -> list[Result]:
    # These would hold OpenBLAS to slower kernels than it picks for itself.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    return [_measure_cell(shape, threads, rounds) for shape in cells]


def _measure_cell(shape: tuple[int, int], threads: int, rounds: int) -> Result:
    n, p = shape
    print(f"Measuring the solver at {n} by {p}", file=sys.stderr)
    names = [name for name in ENGINES if name != "NumPy dual" or n <= MAX_DUAL_ASPECT * p]
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(Remote(name, partial(Worker, name, shape, threads)))
            for name in names
        }
        firsts = {name: worker.call(Worker.first) for name, worker in workers.items()}
        expected = firsts["SciPy"][1]
        errors = {
            name: float(np.linalg.norm(beta - expected) / np.linalg.norm(expected))
            for name, (_, beta) in firsts.items()
        }
        if not errors["Ridgeline"] <= TOLERANCE:
            raise accuracy.MismatchError(
                f"at {n} by {p}, Ridgeline's solution is {errors['Ridgeline']:.1e} from SciPy's"
            )
        seconds: dict[str, list[float]] = {name: [] for name in names}
        for index in range(rounds):
            for name in turn_order(names, index):
                seconds[name].append(workers[name].call(Worker.round))
        blas = workers["SciPy"].call(Worker.blas)
    engines = {
        name: Measurement(Summary.of(seconds[name]), firsts[name][0], errors[name])
        for name in names
    }
    return Result(n, p, blas, engines)
