"""When two engines' outputs count as the same answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.models import Tensors

TOLERANCE = 1e-4


class MismatchError(Exception):
    """An engine's outputs are not the expected ones."""


def relative_error(engine: str, actual: Tensors, expected: Tensors) -> float:
    """The largest relative L2 error among the outputs, whose names, types and shapes must agree."""
    if _signature(actual) != _signature(expected):
        raise MismatchError(f"{engine} gave {_signature(actual)}, not {_signature(expected)}")
    errors = [_norm(actual[name] - array) / _norm(array) for name, array in expected.items()]
    return float(np.max(errors))  # Unlike the built-in, this keeps a NaN.


def require_close(engine: str, actual: Tensors, expected: Tensors) -> float:
    """Returns the relative error, having checked that it is within `TOLERANCE`."""
    error = relative_error(engine, actual, expected)
    if not error <= TOLERANCE:  # Written so that NaN fails.
        raise MismatchError(f"{engine} is off by {error:.1e} (relative L2), over {TOLERANCE:.0e}")
    return error


def _norm(array: NDArray[Any]) -> float:
    # Not `np.linalg.norm`: that wakes BLAS threads, which then spin into the first timed turn.
    return float(np.sqrt(np.square(array, dtype=np.float64).sum()))


def _signature(tensors: Tensors) -> dict[str, str]:
    return {name: f"{array.dtype}{list(array.shape)}" for name, array in tensors.items()}
