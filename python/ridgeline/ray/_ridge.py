"""A ridge fit over a data set: each block is summed where it lies, and the driver merges the sums.

Rows never reach the driver. It receives one p x p matrix for each block, and holds few at a time.
"""

import pickle
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import ray.data
from numpy.typing import NDArray

from ridgeline import InputError, RidgeAccumulator, RidgeFit
from ridgeline.ray._columns import Batch, dense_column
from ridgeline.ray._model import assigned_threads

Columns: TypeAlias = str | Sequence[str]


def _joined(batch: Batch, columns: Columns) -> NDArray[Any]:
    if isinstance(columns, str):
        return dense_column(batch, columns)
    return np.column_stack([dense_column(batch, name) for name in columns])


def _sum_block(batch: Batch, features: Columns, target: Columns, weights: str | None) -> Batch:
    x = _joined(batch, features)
    x = x[:, None] if x.ndim == 1 else x
    sums = RidgeAccumulator(x.shape[-1], threads=assigned_threads())
    sums.add(x, _joined(batch, target), None if weights is None else dense_column(batch, weights))
    return {"sums": np.frombuffer(pickle.dumps(sums), np.uint8)[None]}


def accumulate(
    dataset: ray.data.Dataset,
    features: Columns,
    target: Columns,
    *,
    weights: str | None = None,
    **map_options: Any,
) -> RidgeAccumulator:
    """Reads the data set once. The result can be fitted with any number of penalties.

    Args:
        dataset: Rows with the columns below, and any others.
        features: A column of vectors, or a list of columns of numbers or vectors.
        target: A column of numbers for one target; for several, as `features`.
        weights: The column of the rows' weights.
        map_options: For `map_batches`, such as `num_cpus`, which sets each task's threads.
    """
    if not features or not target:
        raise InputError("features and target must each name at least one column")
    partial_sums = dataset.map_batches(
        _sum_block, fn_args=(features, target, weights), **{"batch_size": None, **map_options}
    )
    total = None
    for batch in partial_sums.iter_batches(batch_size=1):
        sums = pickle.loads(batch["sums"][0].tobytes())
        if total is None:
            total = RidgeAccumulator(sums.shape[1])
        total.merge(sums)
    if total is None:
        raise InputError("the data set has no rows; check its path and its filters")
    return total


def fit_ridge(
    dataset: ray.data.Dataset,
    features: Columns,
    target: Columns,
    *,
    weights: str | None = None,
    ridge: float = 0.0,
    intercept: bool = False,
    **map_options: Any,
) -> RidgeFit:
    """As `RidgeSolver.fit` on all the rows, up to rounding. See `accumulate` for the arguments."""
    sums = accumulate(dataset, features, target, weights=weights, **map_options)
    return sums.fit(ridge=ridge, intercept=intercept)
