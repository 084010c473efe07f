"""The arguments that several public calls share."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from ridgeline import _core

Model: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview
Arrays: TypeAlias = Mapping[str, ArrayLike]
Dims: TypeAlias = Mapping[str, int]
Shapes: TypeAlias = Mapping[str, Sequence[int]]
Determinism: TypeAlias = Literal["invariant", "repeatable"]


class SessionOptions(TypedDict, total=False):
    device: str
    threads: int | None
    determinism: Determinism | None
    memory_limit: int | None
    outputs: Sequence[str] | None
    optimize: bool


def workload(dims: Dims | None, shapes: Shapes | None, inputs: Arrays | None) -> _core.Workload:
    return _core.Workload(dict(dims or {}), dict(shapes or {}), {} if inputs is None else inputs)
