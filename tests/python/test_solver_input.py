"""What the ridge solver refuses, and its command."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import ridgeline as rl
from test_cli import ridgeline

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((9, 4))
B, Y, W = RANDOM.standard_normal(4), RANDOM.standard_normal(9), RANDOM.uniform(0.1, 2, 9)


def changed(array, place, value):
    copy = np.array(array)
    copy[place] = value
    return copy


def refused(message):
    return pytest.raises(rl.InputError, match=re.escape(message))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (B, {}, "x has the shape [4]; pass a matrix"),
        (None, {}, "'x' has elements of type object"),
        (X[:0], {}, "[0, 4], which is empty"),
        (np.ma.masked_less(X, 0), {}, "x has masked elements"),
        (X + 1j, {}, "complex128"),
        (changed(X, (7, 2), np.nan), {}, "x[7, 2] is NaN"),
        (changed(X, (7, 2), -np.inf).astype("f4"), {"form": "dual"}, "x[7, 2] is infinite"),
        (changed(X, (7, 2), 1e200), {}, "column 2 of x overflows"),
        (X, {"form": "both"}, "no form 'both'"),
        (X, {"threads": 0}, "threads must be from 1"),
    ],
)
def test_a_bad_design_is_refused(x, options, message):
    with refused(message):
        rl.RidgeSolver(x, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.solve(Y), "b has the shape [9]; pass [4] or [4, k]"),
        (lambda s: s.solve(1.0), "b has the shape []"),
        (lambda s: s.fit(B), "y has the shape [4]; pass [9] or [9, k]"),
        (lambda s: s.solve(B, W[1:]), "weights has the shape [8]; pass [9]"),
        (lambda s: s.solve(changed(B, 1, np.inf)), "b[1] is infinite"),
        (lambda s: s.fit(changed(X, (5, 3), np.nan)), "y[5, 3] is NaN"),
        (lambda s: s.solve(B, changed(W, 2, np.nan)), "weights[2] is NaN"),
        (lambda s: s.solve(B, changed(W, 2, -1)), "weights[2] is negative"),
        (lambda s: s.solve(B, W, -1), "ridge is negative"),
        (lambda s: s.solve(B, W, np.nan), "ridge is NaN"),
        (lambda s: s.fit(np.ma.masked_less(Y, 0)), "y has masked elements"),
        (lambda s: s.solve(B, W, 10**400), "ridge overflows float64"),
        (lambda s: s.solve(B, W, "small"), "ridge must be one number"),
        (lambda s: s.solve(B, 0 * W), "not positive definite at pivot 0"),
        (lambda s: s.solve(B, changed(W, slice(3, 9), 0)), "pivot 3 (counting from 0): x has 4"),
        (lambda s: s.fit(Y, 0 * W, 1, intercept=True), "all weights are zero"),
        (lambda s: s.solve(B, W * 0 + 1e308), "overflows float64"),
        (lambda s: s.solve(B * 1e300, W * 1e-100), "the solution overflows"),
        (lambda s: s.explain(count=0), "at least one right-hand side"),
    ],
)
def test_a_bad_call_leaves_the_solver_usable(call, message):
    solver = rl.RidgeSolver(X)
    before = solver.solve(B, W, 0.1)
    with refused(message):
        call(solver)
    assert np.array_equal(solver.solve(B, W, 0.1), before)


@pytest.mark.parametrize("seed", range(20))
def test_a_dependent_column_is_named_however_the_rounding_falls(seed):
    random = np.random.default_rng(seed)
    x, y = random.standard_normal((300, 40)), random.standard_normal(300)
    for column, intercept in [(x[:, 3], False), (x[:, :9].sum(1) / 3, False), (0.1, True)]:
        singular = changed(x, (slice(None), 25), column)
        with refused("not positive definite at pivot 25"):
            rl.RidgeSolver(singular).fit(y, intercept=intercept)
        with refused("not positive definite at pivot 25"):
            rl.RidgeAccumulator(40).add(singular, y).fit(intercept=intercept)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: a.add(X[:, 1:], Y), "x has 3 columns, and the accumulator 4"),
        (lambda a: a.add(X, Y[1:]), "y has the shape [8]"),
        (lambda a: a.add(X, X), "y has 4 targets, and the rows so far have 1"),
        (lambda a: a.add(changed(X, (8, 0), np.nan), Y), "x[8, 0] is NaN"),
        (lambda a: a.add(X, Y, -W), "weights[0] is negative"),
        (lambda a: a.add(X * 1e100, Y, W * 1e200), "overflows"),
        (lambda a: a.merge(rl.RidgeAccumulator(5)), "4 and 5 columns"),
        (lambda a: a.merge(X), "not ndarray"),
        (lambda a: a.fit(-1), "ridge is negative"),
        (lambda a: rl.RidgeAccumulator(4).fit(1), "the accumulator is empty"),
        (lambda a: rl.RidgeAccumulator(0), "at least one column"),
    ],
)
def test_a_bad_call_leaves_the_accumulator_as_it_was(call, message):
    accumulator = rl.RidgeAccumulator(4).add(X, Y, W)
    before = pickle.dumps(accumulator)
    with refused(message):
        call(accumulator)
    assert pickle.dumps(accumulator) == before


def test_a_saved_accumulator_is_checked():
    accumulator = rl.RidgeAccumulator(4).add(X, Y)
    saved, settings = accumulator.__getstate__()
    for state, message in [
        (b"", "not a saved RidgeAccumulator"),
        (saved[:8] + b"\2" + saved[9:], "format version 2, and this build reads version 1"),
        (saved[:-8], "damaged or cut short"),
        (saved[:100] + bytes([saved[100] ^ 1]) + saved[101:], "damaged or cut short"),
    ]:
        with refused(message):
            accumulator.__setstate__((state, settings))


@pytest.mark.parametrize("x", ["np.ones((40_000, 500))", "np.ones((500, 80_000), 'f4').T"])
def test_the_resident_x_is_the_only_copy(x):
    script = f"""
import re, numpy as np, ridgeline as rl
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
x = {x}
x[:500] += 200 * np.eye(500, dtype=x.dtype)
before = peak()
rl.RidgeSolver(x, threads=2).fit(x[:, 0], ridge=1, intercept=True)
print((peak() - before) / x.nbytes)"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 1.25


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in {"x": X, "b": B, "y": Y, "w": W}.items():
        np.save(name, array)


def test_the_command_solves_and_fits(files):
    solver = rl.RidgeSolver(X)
    text = ridgeline("solve x.npy --b b.npy --weights w.npy --ridge 0.5 --output-dir out").stdout
    assert "primal" in text
    assert np.array_equal(np.load("out/solution.npy"), solver.solve(B, W, 0.5))

    result = json.loads(
        ridgeline("solve x.npy --y y.npy --intercept --output-dir out --json").stdout
    )
    assert [output["file"] for output in result["outputs"]] == ["out/coef.npy", "out/intercept.npy"]
    fit = solver.fit(Y, intercept=True)
    assert np.array_equal(np.load("out/coef.npy"), fit.coef)
    assert np.load("out/intercept.npy") == fit.intercept
    ridgeline("solve x.npy --y y.npy --output-dir out")
    assert np.load("out/intercept.npy") == 0

    assert (
        json.loads(ridgeline("solve x.npy --explain --ridge 1 --json").stdout) == solver.explain()
    )


def test_the_command_benchmarks_the_cells_that_it_is_given():
    text = ridgeline("solve --bench --cell small=30x20 --threads 1").stdout
    assert re.search(r"Device +cpu \(.+\), 1 thread", text)
    assert re.search(r"small +30 +20 +\d+ +[\d.]+x .* primal", text)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "give the design matrix"),
        ("x.npy --output-dir out", 2, "with --b, or targets with --y"),
        ("x.npy --b b.npy", 2, "--output-dir"),
        ("x.npy --b b.npy --intercept --output-dir out", 2, "--intercept requires --y"),
        ("--bench --cell a=3", 2, "LABEL=NxP"),
        ("--bench --cell a=3x0", 2, "LABEL=NxP"),
        ("--bench --cell a=9000000x9000000", 1, "cannot allocate"),
        ("--bench --device h100-sxm", 1, "h100-sxm"),
        ("none.npy --b b.npy --output-dir out", 1, "none.npy"),
        ("x.npy --b y.npy --output-dir out", 1, "b from y.npy: b has the shape [9]"),
    ],
)
def test_the_command_refuses(files, line, status, message):
    assert message in ridgeline(f"solve {line}", status).stderr
