"""Draws random ONNX graphs, and bounds how far rounding can move each of their values.

Every value carries a bound on its magnitude and one on its error, which each operator passes on by
its steepest slope and adds its own roundings to. Only values without any error reach an operator
with a jump, such as a comparison, and divisors and radicands are kept away from zero.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from onnx import helper
from sketch import Sketch

# Around the vector widths and tile sizes, with small ones more often.
SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33, 67]
MAX_ELEMENTS = 40_000

# A value beyond these would say little about the operators that come after it.
MAX_BOUND = 1000
MAX_ERROR = 0.05

# The roundings that one library function may be off by.
FUNCTION_ULPS = 8


class OutOfRange(Exception):
    """A value is too large or too uncertain to go on with."""


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    dtype: np.dtype
    bound: float = 1
    error: float = 0

    @property
    def rank(self):
        return len(self.shape)

    @property
    def is_float(self):
        return self.dtype.kind == "f"


class RandomGraph(Sketch):
    def __init__(self, seed):
        super().__init__(seed)
        self.float_type = np.dtype(self.choose(["float32"] * 10 + ["float64", "float16"]))
        self.symbolic = self.chance(0.5)
        self.allows_empty = self.chance(0.15)
        self.values = []

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def choose(self, options):
        return options[self.between(0, len(options) - 1)]

    def size(self):
        return 0 if self.allows_empty and self.chance(0.2) else self.choose(SIZES)

    def shape(self, rank):
        while math.prod(shape := tuple(self.size() for _ in range(rank))) > MAX_ELEMENTS // 4:
            pass
        return shape

    def leaf(self, shape, dtype=None, constant=False, bound=1.0):
        """A new input or weight."""
        dtype = np.dtype(dtype or self.float_type)
        if dtype.kind == "f":
            array = self.rng.uniform(-bound, bound, shape).astype(dtype)
        else:
            bound = 1 if dtype.kind == "b" else 4
            array = self.rng.integers(-bound * (dtype.kind == "i"), bound + 1, shape).astype(dtype)
        if constant:
            return Value(self.constant(array), tuple(shape), dtype, bound)
        # Sizes that meet may have one name, two, or none.
        dims = [self.choose([n, f"a{n}", f"a{n}", f"b{n}"]) for n in shape]
        return Value(self.input(array, dims if self.symbolic else None), tuple(shape), dtype, bound)

    def literal(self, number, like):
        return Value(self.constant(like.dtype.type(number)), (), like.dtype, abs(number))

    def pick(self, ranks=range(6), kinds="f", exact=False):
        """One of the latest values that qualify, or else a new input."""
        found = [
            value
            for value in self.values
            if value.rank in ranks and value.dtype.kind in kinds and not (exact and value.error)
        ]
        if found and self.chance(0.9):
            return found[-min(int(self.rng.geometric(0.6)), len(found))]
        types = {"f": None, "i": self.choose(["int8", "int32", "int64"]), "b": "bool"}
        self.values.append(self.leaf(self.shape(self.choose(ranks)), types[self.choose(kinds)]))
        return self.values[-1]

    def partner(self, x, dtype=None, exact=False):
        """A value that broadcasts against x."""
        dtype = np.dtype(dtype or x.dtype)
        found = [
            value
            for value in self.values
            if value.dtype == dtype
            and not (exact and value.error)
            and all(
                a == b or 1 in (a, b)
                for a, b in zip(value.shape[::-1], x.shape[::-1], strict=False)
            )
        ]
        if found and self.chance(0.5):
            return self.choose(found)
        shape = [n if self.chance(0.7) else 1 for n in x.shape[self.between(0, x.rank) :]]
        return self.leaf(shape, dtype, constant=self.chance(0.6))

    def result(self, name, like, roundings=0, **changes):
        """A new value, which rounding moves by `roundings` more units of its bound."""
        value = replace(like, name=name, **changes)
        value = replace(value, shape=tuple(int(n) for n in value.shape))
        if value.is_float and roundings:
            info = np.finfo(value.dtype)
            unit = float(info.eps) * value.bound + float(info.smallest_subnormal)
            value = replace(value, error=value.error + roundings * unit)
        if (
            math.prod(max(n, 1) for n in value.shape) > MAX_ELEMENTS
            or value.bound > MAX_BOUND
            or value.error > MAX_ERROR
        ):
            raise OutOfRange
        self.values.append(value)
        return value

    def binary(self, op, a, b):
        if op == "Mul":
            bound = a.bound * b.bound
            error = a.error * (b.bound + b.error) + b.error * a.bound
        elif op in ("Add", "Sub"):
            bound, error = a.bound + b.bound, a.error + b.error
        else:
            bound, error = max(a.bound, b.bound), max(a.error, b.error)
        name = self.node(op, a.name, b.name)
        shape = np.broadcast_shapes(a.shape, b.shape)
        roundings = op in ("Add", "Sub", "Mul")
        return self.result(name, a, roundings, shape=shape, bound=bound, error=error)

    def function(self, op, x, *operands, slope=1.0, bound=None, **attributes):
        name = self.node(op, x.name, *operands, **attributes)
        bound = max(x.bound if bound is None else bound, 1)
        return self.result(name, x, FUNCTION_ULPS, bound=bound, error=slope * x.error)

    def cast(self, x, dtype):
        dtype = np.dtype(dtype)
        name = self.Cast(x.name, to=helper.np_dtype_to_tensor_dtype(dtype))
        rounds = x.is_float and dtype.itemsize < x.dtype.itemsize and x.error > 0
        return self.result(name, x, rounds, dtype=dtype)

    def product(self, name, a, b, terms, shape):
        """Sums of `terms` products of an element of a and one of b."""
        error = terms * (a.error * (b.bound + b.error) + b.error * a.bound)
        bound = terms * a.bound * b.bound
        return self.result(name, a, terms + 1, shape=shape, bound=bound, error=error)
