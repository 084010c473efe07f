"""Tensors of more than 2^31 elements, and a model above 2 GB: `make test-huge`.

They need 10 GB of free memory. An input is zeros that are never written, and so take none, with a
few marks on both sides of each place where a 32-bit count of elements or of bytes would wrap.
"""

import numpy as np
import onnx
import onnx.parser
import pytest
import ridgeline as rl
from onnx import TensorProto

WIDTH = 16
ROWS = 2**27 + 1000
SIZE = ROWS * WIDTH
PLACES = np.array([0, *(2**bits + i for bits in (29, 30, 31) for i in (-1, 0, 17)), SIZE - 1])
MARKS = np.arange(1, len(PLACES) + 1, dtype=np.float32)


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')


def run(graph, **feed):
    with rl.Session(parse(graph).SerializeToString()) as session:
        return session.run(feed)["y"]


@pytest.fixture(scope="module")
def x():
    array = np.zeros(SIZE, np.float32)
    array[PLACES] = MARKS
    return array


def assert_marks(y, places=PLACES, marks=MARKS, rest=0):
    flat = y.reshape(-1)
    assert flat[places].tolist() == marks.tolist()
    chunks = (flat[start : start + 2**18] for start in range(0, flat.size, 2**18))
    assert sum(np.count_nonzero(chunk != rest) for chunk in chunks) == len(places)


def test_elementwise(x):
    graph = "(float[n] x) => (float[n] y) <float c = {3}> { m = Mul(x, c) y = Add(m, c) }"
    assert_marks(run(graph, x=x), marks=3 * MARKS + 3, rest=3)


def test_reductions(x):
    def reduced(operator, axis, data):
        return run(
            f"(float[n, m] x) => (float[?] y) <int64[1] a = {{{axis}}}>"
            f" {{ y = {operator}<keepdims = 0>(x, a) }}",
            x=data,
        )

    assert reduced("ReduceSum", 1, x.reshape(1, -1)).tolist() == [MARKS.sum()]
    columns = reduced("ReduceSum", 0, x.reshape(ROWS, WIDTH))
    assert columns.tolist() == np.bincount(PLACES % WIDTH, MARKS, WIDTH).tolist()
    assert_marks(reduced("ReduceMax", 1, x.reshape(ROWS, WIDTH)), PLACES // WIDTH)


def test_matmul(x):
    graph = "(float[n, 16] x, float[16, 16] w) => (float[n, 16] y) { y = MatMul(x, w) }"
    mirror = 2 * np.eye(WIDTH, dtype=np.float32)[::-1]
    y = run(graph, x=x.reshape(ROWS, WIDTH), w=mirror)
    assert_marks(y, PLACES ^ (WIDTH - 1), 2 * MARKS)


def test_gather_from_far_places(x):
    graph = "(float[n] x, int64[m] i) => (float[m] y) { y = Gather(x, i) }"
    assert run(graph, x=x, i=np.r_[PLACES, PLACES - SIZE]).tolist() == 2 * MARKS.tolist()


def test_gather_to_far_places(x):
    graph = "(float[n, w] x, int32[m] i) => (float[m, w] y) { y = Gather(x, i) }"
    length = SIZE // 8
    y = run(graph, x=x.reshape(8, length), i=np.arange(8, dtype=np.int32)[::-1])
    assert_marks(y, (7 - PLACES // length) * length + PLACES % length)


def test_transpose(x):
    y = run("(float[n, m] x) => (float[m, n] y) { y = Transpose(x) }", x=x.reshape(ROWS, WIDTH))
    assert_marks(y, PLACES % WIDTH * ROWS + PLACES // WIDTH)


def test_concat(x):
    graph = "(float[n] a, float[m] b) => (float[?] y) { y = Concat<axis = 0>(a, b) }"
    assert_marks(run(graph, a=x[:5], b=x[5:]))


def test_a_model_above_2_gb(tmp_path):
    """One weight of 2.3 GB, and another that lies past 4 GB in the same file."""
    side, far = 24_000, 2**32 + 4096
    model = parse(
        f"(float[n, {side}] x) => (float[n, {side}] y) {{ m = MatMul(x, w) y = Add(m, b) }}"
    )
    for name, shape, offset in (("w", [side, side], 0), ("b", [side], far)):
        tensor = model.graph.initializer.add(name=name, dims=shape, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="data")
        tensor.external_data.add(key="offset", value=str(offset))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    draw = np.random.default_rng(0)
    rows = [0, 11_184, 11_185, 22_369, 22_370, side - 1]  # Around 2^30 and 2^31 bytes.
    weights, bias, x = (draw.integers(-9, 9, (n, side)).astype(np.float32) for n in (6, 1, 3))
    with (tmp_path / "data").open("wb") as file:
        for offset, values in [
            *zip((4 * side * row for row in rows), weights, strict=True),
            (far, bias),
        ]:
            file.seek(offset)
            file.write(values.tobytes())
    rl.compile(tmp_path / "model.onnx", tmp_path / "compiled.onnx")
    for name in ("model.onnx", "compiled.onnx"):
        with rl.Session(tmp_path / name) as session:
            np.testing.assert_array_equal(session.run({"x": x})["y"], x[:, rows] @ weights + bias)
    for path in tmp_path.iterdir():
        path.unlink()
