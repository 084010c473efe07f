"""Random operators draw afresh in each run, unless they have a seed."""

import numpy as np
import pytest
import ridgeline as rl
from value_models import parse

X = np.full((4, 500), 0.5, np.float32)
NODES = [
    "RandomUniform<shape=[4, 500] {seed}>()",
    "RandomNormal<shape=[3] {seed}>()",
    "RandomUniformLike<low=-1.0 {seed}>(x)",
    "RandomNormalLike<mean=1.0 {seed}>(x)",
    "Bernoulli<dtype=1 {seed}>(x)",
    "Multinomial<sample_size=9 {seed}>(x)",
]


def twice(node):
    return parse(f"(float[n, 500] x) => (a, b) {{ [first] a = {node} b = {node} }}")


@pytest.mark.parametrize("node", NODES)
def test_without_a_seed_no_draw_repeats(node, tmp_path):
    model = twice(node.format(seed=""))
    rl.compile(model, tmp_path / "compiled.onnx")
    for source in (model, tmp_path / "compiled.onnx"):
        session = rl.Session(source, replan=False)
        draws = [each for _ in range(2) for each in session.run({"x": X}).values()]
        assert len({each.tobytes() for each in draws}) == 4
        assert session.explain()["determinism"] == "none"
    assert rl.check(model)["ok"]
    with pytest.raises(rl.UnsupportedError, match="first"):
        rl.Session(model, determinism="repeatable")


@pytest.mark.parametrize("node", NODES)
def test_with_a_seed_every_run_repeats(node):
    model = twice(node.format(seed=", seed=3.0"))
    sessions = [rl.Session(model, determinism="repeatable", threads=n) for n in (1, 2)]
    assert len({session.run({"x": X})["a"].tobytes() for session in sessions * 2}) == 1


def test_a_loop_draws_in_each_iteration():
    model = parse(
        """(int64 m) => (float[?, 2] y) { y = Loop(m, "") <body = g (int64 i, bool c)
        => (bool d, float[2] r) { d = Identity(c) r = RandomNormal<shape=[2]>() }> }"""
    )
    assert len(np.unique(rl.Session(model).run({"m": np.array(5)})["y"], axis=0)) == 5
    assert rl.check(model, inputs={"m": np.array(5)})["ok"]


def test_dropout_in_training_keeps_the_mean():
    model = parse(
        "(float[n, 500] x, float r, bool on) => (y, mask) { y, mask = Dropout<seed=1>(x, r, on) }"
    )
    session = rl.Session(model)
    y, mask = session.run({"x": X, "r": np.float32(0.75), "on": np.array(True)}).values()
    np.testing.assert_array_equal(y, np.where(mask, 2, 0))
    assert mask.mean() == pytest.approx(0.25, abs=0.03)
    assert session.run({"x": X, "r": np.float32(0.75), "on": np.array(False)})["mask"].all()
