"""Each exporter's spelling of a pattern gives the fused step, and the reference's result."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto
from sketch import Sketch

BATCH, LENGTH, HEADS, DEPTH = 2, 7, 2, 8
WIDTH = HEADS * DEPTH
FLT_MAX = float(np.finfo(np.float32).max)

# Values here are near 1, and each is a few sums of WIDTH terms.
TOLERANCE = 8 * WIDTH * np.finfo(np.float32).eps


def steps_of(s, *outputs):
    """Checks the results, and returns the steps that compute something."""
    session = s.session(*outputs)
    expected = s.run(*outputs, optimize=False)
    for actual, reference in zip(session.run(s.feed).values(), expected, strict=True):
        assert_allclose(actual, reference, rtol=TOLERANCE, atol=TOLERANCE)
    steps = session.explain(inputs=s.feed)["steps"]
    assert not any(step["fallback_reason"] for step in steps)
    return [step for step in steps if step["flops"]]


def chains_of(s, *outputs):
    return ["+".join(step["implements"]) for step in steps_of(s, *outputs)]


def hidden(s):
    return s.input(s.random(BATCH, LENGTH, WIDTH), ["batch", "length", WIDTH])


def linear(s, x):
    return s.Add(s.random(WIDTH), s.MatMul(x, s.random(WIDTH, WIDTH) / 4))


def sizes(s, x, start, end):
    return s.Shape(x, start=start, end=end)


def heads(s, x):
    return s.Reshape(linear(s, x), s.Concat(sizes(s, x, 0, 2), [-1, DEPTH], axis=0))


def positions(s, x, axis, shape):
    return s.Reshape(s.Range(0, s.Squeeze(sizes(s, x, axis, axis + 1)), 1), shape)


def padding(s):
    mask = np.int64([[1, 1, 1, 1, 0, 0, 0], [0, 1, 1, 0, 1, 1, 1]])
    return s.input(mask, ["batch", "length"])


def gathered_mask(s, exporter, causal):
    """Where a query may see a key, as PyTorch's exporters work it out."""
    mask = s.Cast(padding(s), to=TensorProto.BOOL)
    samples = positions(s, mask, 0, [-1, 1, 1, 1])
    queries = positions(s, mask, 1, [1, 1, -1, 1])
    keys = positions(s, mask, 1, [1, 1, 1, -1])
    if exporter == "dynamo":
        both = s.Shape(s.Max(samples, keys))
        pairs = [s.Unsqueeze(s.Expand(index, both), [-1]) for index in (samples, keys)]
        kept = s.GatherND(mask, s.Concat(*pairs, axis=-1))
    else:
        flat = s.Add(keys, s.Mul(samples, sizes(s, mask, 1, 2)))
        kept = s.Reshape(s.Gather(s.Flatten(mask, axis=2), flat), s.Shape(flat))
    allowed = s.LessOrEqual(keys, queries) if causal else s.GreaterOrEqual(queries, 0)
    return s.And(s.And(True, allowed), kept)


def scores_of(s, exporter, q, k, causal):
    if exporter == "old":
        mask = s.Cast(s.Unsqueeze(padding(s), [1, 2]), to=TensorProto.FLOAT)
        scores = s.Div(s.MatMul(q, s.Transpose(k, perm=[0, 2, 3, 1])), math.sqrt(DEPTH))
        return s.Add(scores, s.Mul(s.Sub(1.0, mask), -FLT_MAX))
    if exporter == "dynamo":
        k = s.Transpose(k, perm=[0, 2, 1, 3])
        outer, length, depth = sizes(s, k, 0, 2), sizes(s, k, 2, 3), sizes(s, k, 3, 4)
        k = s.Transpose(s.Reshape(k, s.Concat([-1], length, depth, axis=0)), perm=[0, 2, 1])
        k = s.Reshape(k, s.Concat(outer, depth, length, axis=0))
    else:
        k = s.Transpose(k, perm=[0, 2, 3, 1])
    scores = s.MatMul(s.Mul(q, DEPTH**-0.25), s.Mul(k, DEPTH**-0.25))
    penalty = -FLT_MAX if exporter == "dynamo" else -np.inf
    return s.Add(scores, s.Where(gathered_mask(s, exporter, causal), 0.0, penalty))


@pytest.mark.parametrize(
    ("exporter", "causal"),
    [("old", False), ("legacy", False), ("legacy", True), ("dynamo", False), ("dynamo", True)],
)
def test_self_attention(exporter, causal):
    s = Sketch()
    x = hidden(s)
    q, v = (s.Transpose(heads(s, x), perm=[0, 2, 1, 3]) for _ in range(2))
    weights = s.Softmax(scores_of(s, exporter, q, heads(s, x), causal), axis=-1)
    if exporter != "old":
        weights = s.Where(s.IsNaN(weights), 0.0, weights)
    mixed = s.Reshape(s.Transpose(s.MatMul(weights, v), perm=[0, 2, 1, 3]), s.Shape(x))
    steps = steps_of(s, s.Add(linear(s, mixed), x))

    main = [step for step in steps if step["implements"][0] in ("MatMul", "Attention")]
    chains = ["+".join(step["implements"]) for step in main]
    assert chains == ["MatMul+Add", "Attention", "MatMul+Add+Add"]
    assert weights in main[1]["nodes"]
    assert main[1]["inputs"][3]["shape"] == [BATCH, 1, LENGTH if causal else 1, LENGTH]


def test_spelled_out_layer_norm():
    s = Sketch(opset=11)
    x = hidden(s)
    centred = s.Sub(x, s.ReduceMean(x, axes=[-1]))
    deviation = s.Sqrt(s.Add(s.ReduceMean(s.Pow(centred, 2.0), axes=[-1]), 1e-12))
    y = s.Add(s.Mul(s.Div(centred, deviation), s.random(WIDTH)), s.random(WIDTH))
    (step,) = steps_of(s, y)
    assert step["implements"] == ["LayerNorm"]
    assert step["nodes"] == [node.name for node in s.nodes]


def test_a_plain_layer_norm_may_fix_the_length_of_a_convolution():
    s = Sketch()
    x = s.input(s.random(BATCH, 4, LENGTH), ["batch", 4, "length"])
    y = s.LayerNormalization(s.Conv(x, s.random(4, 4, 1)), [1.0] * LENGTH, [0.0] * LENGTH)
    assert chains_of(s, y)[-1] == "LayerNorm"


def test_spelled_out_rms_norm():
    s = Sketch()
    x = s.Cast(hidden(s), to=TensorProto.FLOAT)
    factor = s.Reciprocal(s.Sqrt(s.Add(s.ReduceMean(s.Pow(x, 2.0), [-1]), 1e-6)))
    assert chains_of(s, s.Mul(s.random(WIDTH), s.Mul(x, factor))) == ["RmsNorm"]


def erf_gelu(s, x):
    return s.Mul(s.Mul(x, s.Add(s.Erf(s.Div(x, math.sqrt(2))), 1.0)), 0.5)


def tanh_gelu(s, x):
    inner = s.Mul(s.Add(x, s.Mul(s.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi))
    return s.Mul(s.Mul(x, 0.5), s.Add(s.Tanh(inner), 1.0))


def silu(s, x):
    return s.Mul(x, s.Sigmoid(x))


@pytest.mark.parametrize(
    ("activation", "fused"), [(erf_gelu, "Gelu"), (tanh_gelu, "GeluTanh"), (silu, "Silu")]
)
def test_an_activation_is_the_epilogue_of_a_flattened_gemm(activation, fused):
    s = Sketch()
    x = hidden(s)
    y = s.Gemm(s.Reshape(x, [-1, WIDTH]), s.random(WIDTH, WIDTH) / 4, s.random(WIDTH), transB=1)
    assert chains_of(s, activation(s, s.Reshape(y, s.Shape(x)))) == [f"MatMul+Add+{fused}"]


def test_a_gated_layer_keeps_both_epilogues():
    s = Sketch()
    x = hidden(s)
    y = s.Mul(silu(s, linear(s, x)), linear(s, x))
    assert chains_of(s, y) == ["MatMul+Add+Silu", "MatMul+Add+Mul"]


def test_a_residual_block_is_one_convolution():
    s = Sketch()
    x = s.input(s.random(BATCH, 4, 6, 6), ["batch", 4, 6, 6])
    y = s.Conv(s.Pad(x, [0, 0, 1, 1] * 2), s.random(4, 4, 3, 3) / 6, s.random(4))
    y = s.BatchNormalization(y, s.random(4), s.random(4), s.random(4), s.random(4) + 2)
    (step,) = steps_of(s, s.Relu(s.Add(y, x)))
    assert step["implements"] == ["Conv", "Add", "Add", "Max"]
    assert step["nodes"] == [node.name for node in s.nodes]


def test_a_group_stores_only_what_is_needed():
    s = Sketch()
    x = hidden(s)
    needed = s.Abs(s.Sub(x, s.random(WIDTH)))
    y = s.Where(s.Less(x, 0.0), s.Sqrt(needed), s.Neg(x))
    (step,) = steps_of(s, needed, y)
    assert step["final_value"] == y
    assert [store["value"] for store in step["materialized_stores"]] == [needed]


def test_a_group_runs_inside_its_reduction():
    s = Sketch()
    y = s.Clip(s.Mul(hidden(s), s.random(WIDTH)), 0.0, 0.5)
    assert chains_of(s, s.ReduceMean(s.Mul(y, y))) == ["Mul+Max+Min+Mul+ReduceMean"]
