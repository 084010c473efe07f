"""docs/limits.md against the sources, and what becomes of input past a limit or beyond reason."""

import re
from pathlib import Path

import numpy as np
import pytest
import ridgeline as rl
from damaged_nodes import cases_by_operator, damaged
from small_models import floats, model

from bench import limits

ROOT = Path(__file__).parents[2]
SOURCES = {
    path: path.read_text(encoding="utf-8")
    for path in (ROOT / "src").rglob("*")
    if path.suffix in (".h", ".cpp")
}
LIMIT = r"\bk(?:Max|Most)\w+"


def value_in_sources(name):
    definitions = re.findall(rf"constexpr \w+ {name} = (.+?);", "".join(SOURCES.values()))
    assert len(definitions) == 1, f"{name} must be defined once"
    text = re.sub(r"\w+\{(\d+)\}", r"\1", definitions[0]).replace("'", "")
    number, _, shift = text.partition(" << ")
    return int(float.fromhex(number) if "0x" in number else number) << int(shift or 0)


def value_on_page(text):
    number, _, unit = text.replace(",", "").partition(" ")
    base, _, power = number.partition("^")
    return int(base) ** int(power or 1) * {"": 1, "KiB": 2**10, "MiB": 2**20}[unit]


def stated_limits():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(rf"\| ([^|]+) \| `({LIMIT})` \|$", page, re.MULTILINE)
    return {name: value_on_page(text) for text, name in rows}


def test_the_page_has_the_values_of_the_constants():
    stated = stated_limits()
    assert stated == {name: value_in_sources(name) for name in stated}


def test_the_page_has_every_limit():
    """That is all of limits.h, and each constant that an error message quotes."""
    named = set(re.findall(LIMIT, SOURCES[ROOT / "src/base/limits.h"]))
    for error in re.findall(r"fail<\w+>\(.*?\);$", "".join(SOURCES.values()), re.M | re.S):
        named.update(re.findall(LIMIT, error))
    assert named - stated_limits().keys() == set()


@pytest.mark.parametrize("name", limits.CASES)
def test_input_past_a_limit_is_refused_in_1_gb(name, tmp_path):
    message, _ = limits.refusal(limits.CASES[name], tmp_path)
    assert "out of memory" not in message and len(message) < 1000


@pytest.mark.parametrize(("side", "is_folded"), [(64, True), (600, False)])
def test_a_dear_constant_runs_as_a_step(side, is_folded):
    a = floats(side, side) / side
    graph = f"g (float[{side}, {side}] x) => (float[?, ?] y) {{ c = MatMul(a, a) y = Add(x, c) }}"
    session = rl.Session(model(graph, a=a))
    flops = sum(step["flops"] for step in session.explain()["steps"])
    assert (flops < side**3) == is_folded
    np.testing.assert_allclose(session.run({"x": a})["y"], a + a @ a, atol=1e-5)


def test_opening_does_not_compute_what_would_take_hours():
    source = model(
        "g (float x) => (float y) {"
        "  f = ConstantOfShape(shape) s = ReduceMax<keepdims = 0>(f) y = Add(x, s) }",
        shape=np.array([2**20, 2**20]),
    )
    with pytest.raises(rl.Cancelled):
        rl.Session(source).run({"x": np.float32(1)}, timeout=0.01)


def test_damaged_nodes_run_or_are_refused():
    """Anything but Ridgeline's own errors ends the test, if not the process."""
    outcomes = set()
    for operator in cases_by_operator():
        for seed in range(8):
            source, feed = damaged(operator, seed)
            try:
                session = rl.Session(source, optimize=seed % 3 > 0, threads=1, memory_limit=2**22)
                outcomes.add(type(session.run(feed, timeout=0.1)))
            except rl.Error as error:
                outcomes.add(type(error))
    assert {dict, rl.ModelError, rl.InputError} <= outcomes
    assert rl.Error not in outcomes  # Which would be a fault of the library's own.
