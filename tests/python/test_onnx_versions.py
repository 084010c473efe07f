"""Operators in every opset that changed them, with fixed and with symbolic shapes.

ONNX's node tests cover only the newest definitions. The oracle here is ONNX Runtime, or NumPy where
that has no kernel.
"""

import itertools

import numpy as np
import onnx
import pytest
import ridgeline as rl
from one_node import build, check, floats, ints

NEWEST_IN_PEER = 22
INT64_MAX = 2**63 - 1


X = floats(2, 3, 4)
IMAGE = floats(2, 4, 7, 6)
POSITIVE = np.abs(X) + 0.5
CHANNELS = [floats(4), floats(4), floats(4), np.abs(floats(4))]


def versions(op):
    """The opsets from 7 on in which the operator has a new definition."""
    since = {s.since_version for s in onnx.defs.get_all_schemas_with_history() if s.name == op}
    return sorted({max(version, 7) for version in since if version <= NEWEST_IN_PEER})


def case(op, x, *constants, first=7, last=NEWEST_IN_PEER, outputs=1, **attributes):
    return [
        pytest.param(op, opset, x, constants, attributes, outputs, id=f"{op}-{opset}")
        for opset in versions(op)
        if first <= opset <= last
    ]


def moved(op, x, since, name, values, **others):
    """For a list that was an attribute until opset `since`, and then became input 1."""
    return case(op, x, last=since - 1, **{name: values}, **others) + case(
        op, x, ints(*values), first=since, **others
    )


def each(operators, *operands, **attributes):
    return [one for op in operators.split() for one in case(op, *operands, **attributes)]


REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"]
POOL = {"kernel_shape": [3, 2], "strides": [2, 2]}
CASES = [
    *each("Abs Ceil Erf Exp Floor Identity IsNaN Neg Relu Round Sigmoid Sign Tanh", X),
    *each("Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Selu Softplus Softsign", X),
    *each("Dropout Flatten Shape Size Transpose", X),
    *each("Log Reciprocal Sqrt", POSITIVE),
    *each("Add Div Greater GreaterOrEqual Less LessOrEqual Mul PRelu Sub", X, floats(3, 1)),
    *each("Max Mean Min Sum", X, floats(2, 3, 4), floats(2, 3, 4)),
    *each("Hardmax LogSoftmax Softmax", X),
    *each("Flatten Hardmax LogSoftmax Softmax", X, axis=0),
    *each("ArgMax ArgMin", X, axis=1, keepdims=0),
    *case("Equal", ints(1, 2, 3), ints(2)),
    *case("Pow", POSITIVE, floats(4)),
    *case("Pow", X, ints(3), first=12),
    *case("Where", X > 0, floats(4), floats(3, 1)),
    *case("Cast", X * 9, to=onnx.TensorProto.INT32),
    *case("Clip", X, last=10, min=-0.5, max=0.25),
    *case("Clip", X, last=10, max=0.25),
    *case("Clip", X, None, np.float32(0.25), first=11),
    *[c for r in REDUCTIONS for c in moved(f"Reduce{r}", POSITIVE, 18, "axes", [2, 0], keepdims=0)],
    *moved("ReduceSum", X, 13, "axes", [1]),
    *each("ReduceMean ReduceSum", X),
    *case("CumSum", X, np.int64(-2), reverse=1),
    *moved("Squeeze", floats(1, 3, 1), 13, "axes", [2]),
    *case("Squeeze", floats(1, 3, 1)),
    *case("Squeeze", X),
    *moved("Unsqueeze", X, 13, "axes", [4, 0]),
    *moved("Split", X, 13, "split", [1, 3], axis=2, outputs=2),
    *case("Split", X, last=17, axis=2, outputs=2),
    *case("Split", X, first=18, axis=1, outputs=2, num_outputs=2),
    *case("Slice", X, last=9, starts=[1, -3], ends=[1000, -1], axes=[1, 2]),
    *case("Slice", X, ints(-1, 0), ints(-INT64_MAX, 9), ints(2, 1), ints(-2, 2), first=10),
    *case("Pad", X, last=10, pads=[0, 1, 2, 0, 0, -1], value=1.5),
    *moved("Pad", X, 11, "pads", [0, 1, 2, 0, 2, 1], mode="reflect"),
    *moved("Pad", X, 11, "pads", [0, -1, 2, 0, 1, -1], mode="edge"),
    *case("Reshape", X, ints(0, -1, 2)),
    *case("Expand", floats(3, 1), ints(2, 1, 5)),
    *case("Tile", X, ints(2, 1, 3)),
    *case("Concat", X, floats(2, 1, 4), axis=1),
    *case("Gather", X, ints(2, 0), axis=1),
    *case("GatherND", X, ints(1, 2, 0, -1).reshape(2, 2)),
    *case("Trilu", X, np.int64(1), upper=0),
    *case("OneHot", ints(0, 2, 7), np.int64(3), floats(2), axis=0, last=20),
    *case("DepthToSpace", IMAGE, blocksize=2),
    *case("SpaceToDepth", floats(1, 2, 4, 6), blocksize=2),
    *case("MatMul", X, floats(4)),
    *case("MatMul", floats(3), X),
    *case("Gemm", floats(3, 2), floats(4, 3), floats(4), transA=1, transB=1, alpha=0.5, beta=2.0),
    *case("Conv", IMAGE, floats(6, 2, 3, 2), floats(6), group=2, pads=[1, 0, 0, 1]),
    *case("Conv", IMAGE, floats(3, 4, 2, 3), strides=[2, 2], auto_pad="SAME_LOWER"),
    *case("Conv", floats(1, 4, 1, 1), floats(6, 2, 1, 1), group=2),
    *each("AveragePool LpPool MaxPool", IMAGE, pads=[1, 0, 1, 1], **POOL),
    *each("AveragePool MaxPool", IMAGE, auto_pad="SAME_UPPER", **POOL),
    *each("AveragePool MaxPool", floats(1, 2, 6, 5), first=10, ceil_mode=1, **POOL),
    *case("AveragePool", floats(1, 2, 6, 5), first=19, ceil_mode=1, count_include_pad=1, **POOL),
    *case("LpPool", floats(1, 2, 6, 5), first=18, ceil_mode=1, p=3, **POOL),
    *case("MaxPool", IMAGE, first=8, outputs=2, storage_order=1, **POOL),
    *each("GlobalAveragePool GlobalMaxPool MeanVarianceNormalization", IMAGE),
    *case("GlobalLpPool", IMAGE, p=3, last=21),
    *case("BatchNormalization", IMAGE, *CHANNELS, epsilon=0.01),
    *case("InstanceNormalization", IMAGE, *CHANNELS[:2]),
    *case("LayerNormalization", X, floats(3, 4), axis=1, outputs=3),
    *case("LpNormalization", X, p=1, axis=1, last=21),
    *case("LRN", IMAGE, size=3, alpha=0.5),
]


@pytest.mark.parametrize(("op", "opset", "x", "constants", "attributes", "outputs"), CASES)
def test_against_onnx_runtime(op, opset, x, constants, attributes, outputs):
    check(op, opset, x, constants, attributes, outputs)


def standardized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + np.float32(1e-5))


def test_group_normalization_18_has_parameters_for_each_group():
    scale, bias = floats(2, 1), floats(2, 1)
    y = (standardized(IMAGE.reshape(2, 2, -1)) * scale + bias).reshape(IMAGE.shape)
    parameters = [scale.ravel(), bias.ravel()]
    check("GroupNormalization", 18, IMAGE, parameters, {"num_groups": 2}, expected=[y])


def test_batch_normalization_7_may_have_parameters_for_each_position():
    scale, bias, mean, variance = floats(3, 4), floats(3, 4), floats(3, 4), POSITIVE[0]
    y = (X - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + bias
    check("BatchNormalization", 7, X, [scale, bias, mean, variance], {"spatial": 0}, expected=[y])


@pytest.mark.parametrize("shape", [(), (1,), (1, 1, 4), (3, 1), (2, 3, 4)])
def test_layer_normalization_broadcasts_its_parameters(shape):
    scale, bias = floats(*shape), floats(4)
    check("LayerNormalization", 17, X, [scale, bias], {}, expected=[standardized(X) * scale + bias])


def test_one_hot_9_has_no_negative_indices():
    y = np.array([[0, 0], [0, 1]], np.float32)
    check("OneHot", 9, ints(-1, 1), [np.int64(2), np.float32([0, 1])], {}, expected=[y])


def test_dropout_7_has_a_mask_of_the_input_type():
    check("Dropout", 7, X, [], {"ratio": 0.3}, outputs=2, expected=[X, np.ones_like(X)])


@pytest.mark.parametrize(
    ("op", "function"),
    [("Expm1", np.expm1), ("Log1p", np.log1p), ("Softplus", lambda x: np.logaddexp(0, x))],
)
@pytest.mark.parametrize("optimize", [False, True])
def test_functions_keep_their_precision_at_the_extremes(op, function, optimize):
    x = np.float32([-np.inf, -60, -1, -1e-5, 0, 1e-30, 1e-8, 0.3, 80, 1e30, np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = function(x)
    session = rl.Session(build(op, 29, x, [], {}), optimize=optimize)
    np.testing.assert_allclose(session.run({"x": x})["y0"], expected, rtol=1e-6)


@pytest.mark.parametrize("step", [1, 2, -1, -3, INT64_MAX, -INT64_MAX - 1])
def test_one_session_slices_every_length(step):
    bounds = [-INT64_MAX - 1, -(2**31), -3, -1, 0, 2, 2**31 - 1, INT64_MAX]
    for start, end in itertools.product(bounds, repeat=2):
        operands = [ints(start), ints(end), ints(0), ints(step)]
        session = rl.Session(build("Slice", 13, X[0, 0], operands, {}, symbolic=True), threads=1)
        for length in range(6):
            x = np.arange(length, dtype=np.float32)
            # Unlike Python, ONNX clamps a start that lies before the axis to its first element.
            expected = x[max(start, -length) : end : step]
            np.testing.assert_array_equal(session.run({"x": x})["y0"], expected, strict=True)
