"""From the columns of a Ray Data batch to dense arrays."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ridgeline import InputError

Batch: TypeAlias = dict[str, NDArray[Any]]


def dense_column(batch: Mapping[str, NDArray[Any]], name: str) -> NDArray[Any]:
    """A column of lists, as Parquet stores vectors, comes as an array of arrays."""
    if name not in batch:
        known = ", ".join(map(repr, batch.keys()))
        raise InputError(f"there is no column '{name}'. The columns are {known}")
    column = np.asarray(batch[name])
    if column.dtype != object:
        return column
    if any(row is None for row in column):
        raise InputError(f"column '{name}' has nulls; filter those rows out, or fill them")
    if not any(isinstance(row, np.ndarray | list) for row in column):
        return column
    shapes = sorted({np.shape(row) for row in column})
    if len(shapes) > 1:
        raise InputError(
            f"column '{name}' has rows of the shapes {list(shapes[0])} and {list(shapes[-1])}; "
            "pad them to one"
        )
    return np.stack(list(column))
