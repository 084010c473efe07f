"""Optimised plans agree with the reference on seeded random graphs.

RIDGELINE_RANDOM_GRAPHS sets how many graphs there are. Graph N is the same in every run.
"""

import contextlib
import os

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_graph import OutOfRange, RandomGraph
from random_steps import THEMES
from sketch import DEVICES

COUNT = int(os.environ.get("RIDGELINE_RANDOM_GRAPHS", "400"))


def draw(seed):
    """Returns a graph and its outputs: the values that nothing reads, and a few others."""
    graph = RandomGraph(seed)
    steps = THEMES[seed % len(THEMES)]
    remaining = graph.between(2, 12)
    while remaining > 0 or all(value.name in graph.feed for value in graph.values):
        with contextlib.suppress(OutOfRange):
            graph.choose(steps)(graph)
        remaining -= 1
    read = {name for node in graph.nodes for name in node.input}
    computed = [value for value in graph.values if value.name not in graph.feed]
    extra = [value for value in computed[:-1] if value.name not in read or graph.chance(0.1)]
    return graph, [*extra, computed[-1]]


@pytest.mark.parametrize("seed", range(COUNT))
def test_graph_agrees_with_the_reference(seed):
    graph, outputs = draw(seed)
    names = [value.name for value in outputs]
    expected = graph.run(*names, optimize=False)
    for device in DEVICES:
        results = graph.run(*names, device=device, threads=1 + seed % 3)
        for value, actual, reference in zip(outputs, results, expected, strict=True):
            where = f"{value.name} on {device}"
            assert (actual.shape, actual.dtype) == (value.shape, value.dtype), where
            if value.error:
                # Either side may be off by the bound.
                assert_allclose(actual, reference, rtol=0, atol=2 * value.error, err_msg=where)
            else:
                assert_array_equal(actual, reference, err_msg=where, strict=True)
