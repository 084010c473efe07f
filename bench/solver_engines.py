"""The ways to solve (XᵀWX + λI)β = b that the solver's benchmark compares.

Each is built from X, which is its set-up, and then solves with fresh weights. SciPy and NumPy call
BLAS and LAPACK directly, in buffers that they keep, with no checks and no hidden copies.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Solve: TypeAlias = Callable[[Floats, Floats], Floats]  # From b and the weights.
Build: TypeAlias = Callable[[Floats, int], Solve]  # From X and the threads.

RIDGE = 0.01


def ridgeline(x: Floats, threads: int) -> Solve:
    solver = import_module("ridgeline").RidgeSolver(x, threads=threads)
    return lambda b, weights: np.asarray(solver.solve(b, weights, RIDGE))


def scipy_primal(x: Floats, threads: int, lower: bool, by_columns: bool) -> Solve:
    blas = _linalg(threads).blas
    x = np.asfortranarray(x) if by_columns else x
    scaled = np.empty_like(x)
    gram = np.zeros((x.shape[1],) * 2, order="F")

    def solve(b: Floats, weights: Floats) -> Floats:
        np.multiply(x, np.sqrt(weights)[:, None], out=scaled)
        operand = scaled if by_columns else scaled.T
        blas.dsyrk(1.0, operand, c=gram, trans=by_columns, lower=lower, overwrite_c=True)
        gram[np.diag_indices_from(gram)] += RIDGE
        return _solve_in_place(gram, b, lower)

    return solve


def numpy_dual(x: Floats, threads: int, lower: bool) -> Solve:
    """By the Woodbury identity, with no refinement. NumPy has no triangular solve of its own."""
    _linalg(threads)
    outer = (x @ x.T).T
    system = np.empty_like(outer)

    def solve(b: Floats, weights: Floats) -> Floats:
        np.copyto(system, outer)
        system[np.diag_indices_from(system)] += RIDGE / weights
        # NumPy's own BLAS would leave a second pool of threads spinning during the factorisation.
        gemv = import_module("scipy.linalg.blas").dgemv
        alpha = _solve_in_place(system, gemv(1.0, x.T, b, trans=True), lower)
        return np.asarray((b - gemv(1.0, x.T, alpha)) / RIDGE)

    return solve


# OpenBLAS's speed differs by a third between the triangles and the layouts, and not always the same
# way, so the peers try each.
ENGINES: dict[str, list[Build]] = {
    "Ridgeline": [ridgeline],
    "SciPy": [
        partial(scipy_primal, lower=lower, by_columns=by_columns)
        for lower in (False, True)
        for by_columns in (False, True)
    ],
    "NumPy dual": [partial(numpy_dual, lower=lower) for lower in (False, True)],
}


def _linalg(threads: int) -> Any:
    linalg = import_module("scipy.linalg")
    import_module("threadpoolctl").threadpool_limits(threads)
    return linalg


def _solve_in_place(matrix: Floats, b: Floats, lower: bool) -> Floats:
    lapack = import_module("scipy.linalg.lapack")
    factor, status = lapack.dpotrf(matrix, lower=lower, clean=False, overwrite_a=True)
    if status != 0:
        raise np.linalg.LinAlgError(f"dpotrf returned {status}")
    return np.asarray(lapack.dpotrs(factor, b, lower=lower)[0])
