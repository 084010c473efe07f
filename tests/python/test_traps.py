"""Kinds of fault that other runtimes have shipped, each with its right result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sketch import DEVICES, Sketch

FLT_MAX = float(np.finfo(np.float32).max)


@pytest.fixture(params=[None, *DEVICES], ids=["reference", *DEVICES])
def options(request):
    return {"device": request.param} if request.param else {"optimize": False}


def test_a_fusion_keeps_values_that_are_needed_elsewhere(options):
    s = Sketch()
    x = s.input([-1.0, 0.0, 1.0])
    scaled = s.Mul(1.702, x)
    gate = s.Sigmoid(scaled)
    expected = [[-1.702, 0, 1.702], [0.1542, 0.5, 0.8458], [-0.1542, 0, 0.8458]]
    assert_allclose(s.run(scaled, gate, s.Mul(x, gate), **options), expected, atol=5e-5)


def attend(s, rows, mask, nan_to_zero=False):
    """Attention with Q = K = 0, over values whose rows are filled with `rows`."""
    values = np.float32(rows).reshape(1, 1, -1, 1).repeat(8, axis=3)
    q, k = s.input(np.zeros_like(values)), s.input(np.zeros_like(values))
    weights = s.Softmax(s.Add(s.MatMul(q, s.Transpose(k, perm=[0, 1, 3, 2])), mask))
    if nan_to_zero:
        weights = s.Where(s.IsNaN(weights), 0.0, weights)
    return s.MatMul(weights, s.input(values))


def test_attention_does_not_assume_right_padding(options):
    s = Sketch()
    mask = s.Mul(s.Sub(1.0, s.input([0.0, 1.0, 0.0, 1.0])), -10000.0)
    assert_array_equal(s.run(attend(s, [1, 2, 3, 4], mask), **options)[0], 3)


@pytest.mark.parametrize(
    ("penalty", "nan_to_zero", "expected"),
    [
        (-np.inf, False, np.nan),
        (-np.inf, True, 0),
        (-10000.0, False, 2),
        (-FLT_MAX, False, 2),
        (-FLT_MAX, True, 2),
    ],
)
def test_a_fully_masked_row_keeps_its_meaning(options, penalty, nan_to_zero, expected):
    s = Sketch()
    mask = s.Where(s.input([False, False]), 0.0, penalty)
    assert_array_equal(s.run(attend(s, [1, 3], mask, nan_to_zero), **options)[0], expected)


def test_a_norm_over_columns_is_no_layer_norm(options):
    s = Sketch()
    x = s.input([[1.0, 2.0], [3.0, 6.0]])
    centred = s.Sub(x, s.ReduceMean(x, [0]))
    y = s.Div(centred, s.Sqrt(s.Add(s.ReduceMean(s.Pow(centred, 2.0), [0]), 1e-5)))
    y = s.Add(s.Mul(y, [1.0, 1.0]), [0.0, 0.0])
    assert_allclose(s.run(y, **options)[0], [[-1, -1], [1, 1]], atol=1e-5)


def test_zero_padding_counts_in_a_max_pool(options):
    s = Sketch()
    padded = s.Pad(s.input(np.full((1, 1, 2, 2), -1, np.float32)), [0, 0, 1, 1] * 2)
    (y,) = s.run(s.MaxPool(padded, kernel_shape=[2, 2], strides=[2, 2]), **options)
    assert_array_equal(y, np.zeros((1, 1, 2, 2), np.float32), strict=True)


def test_multiplying_by_ones_still_broadcasts(options):
    s = Sketch()
    (y,) = s.run(s.MatMul(s.Mul(s.input(3.0), [1.0]), np.ones((1, 64), np.float32)), **options)
    assert_array_equal(y, np.full(64, 3, np.float32), strict=True)


def test_an_empty_product_is_its_bias_after_a_full_one(options):
    s = Sketch()
    bias = s.random(4)
    a, b = s.input(s.random(4, 3), [4, "k"]), s.input(s.random(3, 4), ["k", 4])
    session = s.session(s.Add(s.MatMul(a, b), bias), **options)
    session.run(s.feed)
    (y,) = session.run({a: s.random(4, 0), b: s.random(0, 4)}).values()
    assert_array_equal(y, np.tile(bias, (4, 1)), strict=True)


def test_sizes_that_are_never_equal_still_broadcast_from_one(options):
    s = Sketch()
    x = s.input([2.0], ["n"])
    assert_array_equal(s.run(s.Add(s.Pad(x, [1, 0]), x), **options)[0], [2, 4])


@pytest.mark.parametrize("folded", [False, True])
def test_integers_do_not_go_through_floats(options, folded):
    s = Sketch()
    operand = s.constant if folded else s.input
    (y,) = s.run(s.Div(operand([2**62 + 1, 8, -7]), operand([11, -3, 2])), **options)
    assert y.tolist() == [419244183493398900, -2, -3]


BOUNDS = {
    "relu": (lambda s, x, _: s.Relu(x), lambda x, _: np.maximum(x, 0)),
    "clip": (lambda s, x, _: s.Clip(x, -0.5, 0.5), lambda x, _: np.clip(x, -0.5, 0.5)),
    "min": (lambda s, x, y: s.Min(x, y), np.minimum),
    "max": (lambda s, x, y: s.Max(x, y), np.maximum),
    "max of nan": (lambda s, x, _: s.Max(x, np.nan), lambda x, _: x * np.nan),
}


@pytest.mark.parametrize("bound", BOUNDS)
@pytest.mark.parametrize("after", [None, "MatMul", "Conv"])
def test_bounds_keep_nan(options, bound, after):
    s = Sketch()
    x, y = s.random(67, 1, 1, 1), s.random(67, 1, 1, 1)
    x[::3] = y[1::5] = np.nan
    value = s.input(x)
    if after:
        value = s.node(after, value, np.ones((1, 1, 1, 1) if after == "Conv" else (1, 1), "f"))
    build, expected = BOUNDS[bound]
    assert_array_equal(s.run(build(s, value, s.input(y)), **options)[0], expected(x, y))


def test_a_default_is_overridden_for_one_run_only(options):
    s = Sketch()
    x, w = s.input([10.0, 20.0]), s.input([5.0, 6.0])
    s.constant([1.0, 2.0])
    s.constants[-1].name = w
    y = s.Add(x, s.Mul(w, 2.0))
    session = s.session(y, **options)
    for feed, expected in [(s.feed, [20, 32]), ({x: s.feed[x]}, [12, 24])] * 2:
        assert_array_equal(session.run(feed)[y], expected)


def test_a_grid_of_one_element_lies_in_the_middle(options):
    s = Sketch()
    identity = s.input([[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]])
    grid = s.AffineGrid(identity, np.array([1, 1, 1, 3]), align_corners=1)
    assert_array_equal(s.run(grid, **options)[0], [[[[-1, 0], [0, 0], [1, 0]]]])
