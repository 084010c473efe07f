"""Calls that the plan made at opening cannot serve get one of their own."""

import numpy as np
import pytest
import ridgeline as rl
from sketch import Sketch
from small_models import DENSE, RESHAPE, SUM, assert_dense, floats, model

pytestmark = pytest.mark.parametrize("optimize", [True, False])


def plan_id(session, **shapes):
    return session.explain(shapes=shapes)["plan_id"]


def test_one_plan_serves_every_size(optimize):
    session = rl.Session(DENSE, optimize=optimize)
    assert len({plan_id(session, pixels=(batch, 8)) for batch in (1, 2, 1000)}) == 1


def test_empty_input(optimize):
    session = rl.Session(DENSE, optimize=optimize)
    for batch in (3, 0, 2):
        assert_dense(session.run({"pixels": floats(batch, 8)}), floats(batch, 8))


def test_one_name_with_two_sizes(optimize):
    joined = "g (float[n] a, float[n] b) => (float[?] y) { y = Concat<axis=0>(a, b) }"
    session = rl.Session(model(joined), optimize=optimize)
    for a, b in [(2, 3), (4, 4), (7, 5), (0, 1)]:
        y = session.run({"a": floats(a), "b": floats(b)})["y"]
        np.testing.assert_array_equal(y, np.concatenate([floats(a), floats(b)]))
    assert plan_id(session, a=[2], b=[3]) == plan_id(session, a=[7], b=[5])


@pytest.mark.parametrize(
    "source", [SUM, model("g (float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }")], ids="nm"
)
def test_a_size_of_one_broadcasts(source, optimize):
    session = rl.Session(source, optimize=optimize)
    for a, b in [(3, 3), (1, 3), (3, 1), (1, 0)]:
        y = session.run({"a": floats(a), "b": floats(b)})["y"]
        np.testing.assert_array_equal(y, floats(a) + floats(b))


def test_a_default_is_overridden_for_one_run(optimize):
    source = model("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=floats(2))
    session = rl.Session(source, optimize=optimize)
    assert [[i.name for i in it] for it in (session.inputs, session.overridable_inputs)] == [
        ["x"],
        ["w"],
    ]
    x = np.float32([1, 2])
    for extra in ({}, {"w": x}, {"w": -x}, {}):
        y = session.run({"x": x, **extra})["y"]
        np.testing.assert_array_equal(y, x + extra.get("w", floats(2)))


def test_an_input_without_a_rank(optimize):
    session = rl.Session(model("g (float[] x) => (float[] y) { y = Neg(x) }"), optimize=optimize)
    assert session.inputs[0].shape is None
    for shape in [(2,), (2, 3), (), (1, 0, 4)]:
        np.testing.assert_array_equal(session.run({"x": floats(*shape)})["y"], -floats(*shape))
    with pytest.raises(rl.InputError, match=r"'x' .* is missing"):
        session.run({})


def test_a_shape_that_is_an_input(optimize):
    session = rl.Session(RESHAPE, optimize=optimize)
    shape = np.zeros(2, np.int64)  # Reused, so a plan that kept it would go wrong.
    for rows in [*range(1, 40), 2, 39]:  # More than the cache holds.
        shape[:] = rows, -1
        y = session.run({"x": floats(rows * 2), "shape": shape})["y"]
        np.testing.assert_array_equal(y, floats(rows * 2).reshape(rows, 2))
    with pytest.raises(rl.InputError, match="make_y"):
        session.run({"x": floats(5), "shape": np.array([2, 2])})
    with pytest.raises(rl.InputError, match=r"'shape' .* is missing"):
        session.run({"x": floats(4)})


def test_a_wrong_guess_at_what_squeeze_drops_is_no_error(optimize):
    sketch = Sketch()
    image, weight = sketch.random(2, 4, 7, 7), sketch.random(4, 3)
    pooled = sketch.AveragePool(sketch.input(image, ["b", 4, "h", "w"]), kernel_shape=[7, 7])
    (logits,) = sketch.run(sketch.Gemm(sketch.Squeeze(pooled), weight), optimize=optimize)
    np.testing.assert_allclose(logits, image.mean((2, 3)) @ weight, atol=1e-6)
