"""Comparing a plan with the reference, or with expected outputs."""

import numpy as np
import pytest
import ridgeline as rl
from small_models import DENSE, EMBEDDING, LOGARITHM, SUM, TABLE, WEIGHT, floats, model

# Folding the scale into the weights rounds differently, and nothing else here rounds at all.
SCALED_CONV = model(
    "g (float[1, 1, 8, 8] x) => (float[1, 4, 8, 8] y) {"
    "  n = Neg(x) c = Conv(n, w) s = Mul(scale, c) y = Abs(s) }",
    w=floats(4, 1, 1, 1),
    scale=np.float32(1.1),
)


def test_a_sound_model_passes():
    result = rl.check(DENSE, inputs={"pixels": floats(9, 8)})
    assert result["ok"] and result["compared_steps"] > 0
    assert [(output["value"], output["ok"]) for output in result["outputs"]] == [
        ("y", True),
        ("z", True),
    ]
    assert result["first_difference"] is None and result["first_nan"] is None


def test_expected_outputs_and_the_tolerance():
    feed = {"a": floats(9), "b": floats(9)}
    expected = {"y": 2 * floats(9) * np.float32(1.01)}
    result = rl.check(SUM, feed, expected=expected)
    assert not result["ok"]
    assert result["outputs"][0]["error"] == pytest.approx(0.01 / 1.01, rel=1e-3)
    assert result["first_difference"]["nodes"] == ["make_y"]
    assert rl.check(SUM, feed, expected=expected, tolerance=0.011)["ok"]


@pytest.mark.parametrize(
    ("expected", "note"),
    [
        (np.float32([2, 2, 2]), "is float32[2] instead of float32[3]"),
        (np.float64([2, 2]), "is float32[2] instead of float64[2]"),
        (np.float32([2, np.nan]), "has 2 instead of nan at element 1"),
        (np.float32([np.inf, 2]), "has 2 instead of inf at element 0"),
    ],
)
def test_differences_that_no_tolerance_covers(expected, note):
    feed = dict.fromkeys("ab", np.ones(2, np.float32))
    result = rl.check(SUM, feed, expected={"y": expected}, tolerance=1e9)
    assert (result["ok"], result["outputs"][0]["note"]) == (False, note)


def test_integers_must_be_equal():
    source = model("g (int64[1] x) => (int64[1] y) { y = Abs(x) }")
    x = np.array([2**62])
    assert rl.check(source, {"x": x}, expected={"y": x})["ok"]
    assert not rl.check(source, {"x": x}, expected={"y": x + 1})["ok"]


def test_names_the_step_that_makes_a_nan():
    result = rl.check(LOGARITHM)
    assert not result["ok"] and result["first_difference"] is None
    assert "make_l" in result["first_nan"]["nodes"]


def test_a_nan_that_is_fed_or_replaced_is_no_fault():
    assert rl.check(SUM, dict.fromkeys("ab", np.float32([np.nan])))["ok"]
    replaced = model(
        "g (float[n, 8] x) => (float[n, 4] y) {"
        "  n = Neg(x) l = Log(n) p = MatMul(l, w) bad = IsNaN(p) y = Where(bad, zero, p) }",
        w=WEIGHT,
        zero=np.float32(0),
    )
    assert rl.check(replaced)["ok"]


def test_bisection_finds_the_rewrite_that_changes_the_result():
    assert rl.check(SCALED_CONV)["ok"]
    result = rl.check(SCALED_CONV, tolerance=0, bisect=True)
    bad = result["first_bad_rewrite"]
    assert (result["ok"], bad["name"]) == (False, "absorb_conv_scale")
    assert "make_s" in result["first_difference"]["nodes"]
    assert rl.check(SCALED_CONV, tolerance=0, rewrites=bad["number"] - 1)["ok"]
    stopped = rl.check(SCALED_CONV, tolerance=0, rewrites=bad["number"])
    assert (stopped["ok"], stopped["last_rewrite"]) == (False, bad)


def test_bisection_clears_the_rewrites_if_they_are_not_at_fault():
    result = rl.check(SUM, dims={"n": 2}, expected={"y": np.float32([-1, -1])}, bisect=True)
    assert result["differs_without_rewrites"] and result["first_bad_rewrite"] is None


@pytest.mark.parametrize(
    "body",
    [
        "y = Gather(table, ids)",
        "a = Gather(table, ids) b = Gather(short, ids) y = Add(a, b)",
        "t = Transpose(ids) c = Cast<to=6>(t) y = Gather(short, c)",
        "moved = Add(ids, nine) y = Gather(table, moved)",
    ],
)
def test_generated_indices_are_valid(body):
    graph = f"g (int64[b, s] ids) => (float[?, ?, 8] y) {{ {body} }}"
    assert rl.check(model(graph, table=TABLE, short=TABLE[:2], nine=np.int64(9)))["ok"]


def test_generated_indices_vary_and_masks_are_full():
    assert not rl.check(EMBEDDING, expected={"y": TABLE[np.zeros((1, 128), int)]})["ok"]
    masked = model("g (int64[4] attention_mask) => (int64[4] y) { y = Abs(attention_mask) }")
    assert rl.check(masked, expected={"y": np.ones(4, np.int64)})["ok"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": -1}, "tolerance"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"rewrites": -1}, "rewrites"),
        ({"expected": {"yy": floats(1)}}, "no output 'yy'; did you mean 'y'"),
    ],
)
def test_wrong_option(options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.check(SUM, **options)
