"""Models in ONNX's text format, for the tests of the front ends."""

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper


def proto(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {graph}')
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in weights.items())
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    return model


def model(graph, **weights):
    """The file's bytes. The node that writes `y` is called `make_y`."""
    return proto(graph, **weights).SerializeToString()


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


WEIGHT = floats(8, 4, seed=1)
TABLE = floats(10, 8, seed=2)

DENSE = model(
    "g (float[batch, 8] pixels) => (float[batch, 4] y, float[batch, 4] z) {"
    "  product = MatMul(pixels, w) y = Relu(product) z = Neg(product) }",
    w=WEIGHT,
)

SUM = model("g (float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")

EMBEDDING = model(
    "g (int64[batch, sequence] ids) => (float[batch, sequence, 8] y) { y = Gather(table, ids) }",
    table=TABLE,
)

RESHAPE = model("g (float[n] x, int64[2] shape) => (float[?, ?] y) { y = Reshape(x, shape) }")

# Makes a NaN of any input below 2.
LOGARITHM = model(
    "g (float[n, 8] x) => (float[n, 4] y) { d = Sub(x, two) l = Log(d) y = MatMul(l, w) }",
    two=np.float32(2),
    w=WEIGHT,
)


def assert_dense(outputs, pixels):
    product = np.asarray(pixels, np.float64) @ WEIGHT
    assert list(outputs) == ["y", "z"]
    np.testing.assert_allclose(outputs["y"], np.maximum(product, 0), atol=1e-5)
    np.testing.assert_allclose(outputs["z"], -product, atol=1e-5)
