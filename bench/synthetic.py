"""Small hand-written graphs, each beside the same computation in NumPy."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import cache
from bench.models import Tensors


@dataclass(frozen=True)
class Graph:
    name: str
    text: str  # In ONNX's textual syntax.
    numpy: Callable[[Tensors], Tensors]
    row_shape: tuple[int, ...]  # The shape of the input `x`, after its one dynamic dimension.

    def path(self) -> Path:
        digest = hashlib.sha256(self.text.encode()).hexdigest()[:8]
        return cache.model_file(f"{self.name}-{digest}", self._write)

    def feed(self, rows: int) -> Tensors:
        return {"x": np.random.default_rng(0).random((rows, *self.row_shape), np.float32)}

    def exact(self, feed: Tensors) -> Tensors:
        """The outputs computed in float64, and rounded once."""
        outputs = self.numpy({name: array.astype(np.float64) for name, array in feed.items()})
        return {name: array.astype(np.float32) for name, array in outputs.items()}

    def _write(self, file: Path) -> None:
        import onnx  # Imported late: it must not count towards an engine's peak memory.

        header = '<ir_version: 8, opset_import: ["" : 17]>'
        onnx.save(onnx.parser.parse_model(header + self.text), file)


def _chain(feed: Tensors) -> Tensors:
    x = feed["x"]
    middle = np.maximum(x * 3 - 1, 0) * x - 0.5
    return {"y": -(np.minimum(np.abs(middle), 1) * 3 + x), "middle": middle}


CHAIN = Graph(
    "chain",
    """
    chain (float[rows, 4096] x) => (float[rows, 4096] y, float[rows, 4096] middle)
    <float three = {3}, float one = {1}, float half = {0.5}>
    {
        scaled = Mul(x, three)
        shifted = Sub(scaled, one)
        positive = Relu(shifted)
        gated = Mul(positive, x)
        middle = Sub(gated, half)
        magnitude = Abs(middle)
        capped = Min(magnitude, one)
        rescaled = Mul(capped, three)
        residual = Add(rescaled, x)
        y = Neg(residual)
    }
    """,
    _chain,
    row_shape=(4096,),
)


def _image(feed: Tensors) -> Tensors:
    mean, deviation, gain = np.array(
        [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225], [0.55, 0.5, 0.45]], np.float32
    ).reshape(3, 3, 1, 1)
    corrected = np.clip((feed["x"] - mean) / deviation * gain, 0, 1) ** 2.2
    return {"mean_square": np.asarray(np.mean(corrected * corrected))}


IMAGE = Graph(
    "image",
    """
    image (float[batch, 3, 296, 296] x) => (float mean_square)
    <float[3, 1, 1] mean = {0.485, 0.456, 0.406},
     float[3, 1, 1] deviation = {0.229, 0.224, 0.225},
     float[3, 1, 1] gain = {0.55, 0.5, 0.45},
     float black = {0}, float white = {1}, float gamma = {2.2}>
    {
        centred = Sub(x, mean)
        normalised = Div(centred, deviation)
        amplified = Mul(normalised, gain)
        clipped = Clip(amplified, black, white)
        corrected = Pow(clipped, gamma)
        squared = Mul(corrected, corrected)
        mean_square = ReduceMean<keepdims = 0>(squared)
    }
    """,
    _image,
    row_shape=(3, 296, 296),
)


def _one_node(feed: Tensors) -> Tensors:
    return {"y": np.maximum(feed["x"], 0)}


ONE_NODE = Graph(
    "one-node",
    "one_node (float[rows, 16] x) => (float[rows, 16] y) { y = Relu(x) }",
    _one_node,
    row_shape=(16,),
)
