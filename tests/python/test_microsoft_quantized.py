"""ONNX Runtime's quantised operators, against ONNX Runtime."""

import numpy as np
import pytest
import ridgeline as rl
from one_node import build, peer

RANDOM = np.random.default_rng(11)
F, U, S = np.float32, np.uint8, np.int8


def codes(*shape):
    return RANDOM.integers(256, size=shape).astype(U)


def weights(*shape):
    """Seven bits, with which ONNX Runtime's products cannot saturate."""
    return RANDOM.integers(-64, 64, shape).astype(S)


def floats(*shape):
    return RANDOM.uniform(0.01, 0.02, shape).astype(F)


IMAGE = codes(2, 6, 5, 4)
TOKENS = codes(2, 5, 16)
GIVEN, OTHER, RESULT = [F(0.03), U(120)], [F(0.0213), U(90)], [F(0.047), U(110)]
UNIT = [F(1 / 256), U(0)]
GEMM = [*GIVEN, weights(7, 16), floats(7), np.zeros(7, S), np.arange(7, dtype=np.int32) * 99]
TABLES = [codes(256, 8), codes(16, 8), None, codes(8), codes(8), None]

CASES = [
    ("QuantizeLinear", floats(2, 3, 4) * 99, [floats(3), codes(3)], {"axis": 1}),
    ("DequantizeLinear", IMAGE, GIVEN, {}),
    (
        "DynamicQuantizeMatMul",
        floats(2, 5, 16),
        [weights(16, 7), floats(7), weights(7), floats(7)],
        {},
    ),
    ("DynamicQuantizeMatMul", floats(16), [codes(16, 7), F(0.1)], {}),
    (
        "MatMulIntegerToFloat",
        TOKENS,
        [weights(16, 7), F(0.1), floats(7), U(9), None, floats(7)],
        {},
    ),
    ("QGemm", TOKENS[0], GEMM, {"transB": 1, "alpha": 0.5}),
    ("QGemm", TOKENS[0].T.copy(), [*GEMM, F(0.2), U(100)], {"transA": 1, "transB": 1}),
    ("QLinearAdd", IMAGE, [*GIVEN, codes(6, 1, 1), *OTHER, *RESULT], {}),
    ("QLinearAdd", weights(9), [F(0.1), S(3), weights(9), F(0.2), S(0), F(0.31), S(-9)], {}),
    ("QLinearMul", IMAGE, [*GIVEN, codes(*IMAGE.shape), *OTHER, *RESULT], {}),
    ("QLinearSigmoid", IMAGE, [*GIVEN, *UNIT], {}),
    ("QLinearLeakyRelu", IMAGE, [*GIVEN, *RESULT], {"alpha": 0.1}),
    ("QLinearSoftmax", IMAGE, [*GIVEN, *UNIT], {"axis": 1, "opset": 13}),
    ("QLinearSoftmax", IMAGE, [*GIVEN, *UNIT], {"axis": 2, "opset": 11}),
    ("QLinearGlobalAveragePool", IMAGE, [*GIVEN, *OTHER], {}),
    ("QLinearGlobalAveragePool", IMAGE, [*GIVEN, *OTHER], {"channels_last": 1}),
    ("QLinearAveragePool", IMAGE, [*GIVEN, *OTHER], {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
    (
        "QLinearConv",
        IMAGE,
        [*GIVEN, weights(3, 4, 2, 2), F(0.01), S(0), *RESULT],
        {"channels_last": 1},
    ),
    ("QLinearConcat", np.array(0.047, F), [U(110), IMAGE, *GIVEN, IMAGE, *RESULT], {"axis": 1}),
    ("QLinearWhere", IMAGE > 99, [IMAGE, *GIVEN, codes(4), *OTHER, *RESULT], {}),
    (
        "QAttention",
        TOKENS,
        [weights(16, 48), floats(48), F(0.01), floats(48), np.int32([5, 3]), U(128), weights(48)],
        {"num_heads": 2},
    ),
]


@pytest.mark.parametrize(("op", "x", "constants", "attributes"), CASES, ids=[c[0] for c in CASES])
def test_it_matches_onnx_runtime(op, x, constants, attributes):
    model = build(f"com.microsoft.{op}", 17, x, constants, attributes)
    (expected,) = peer(model, x)
    for optimize in (False, True):
        session = rl.Session(model, optimize=optimize, threads=1)
        actual = session.run({"x": x})["y0"]
        if expected.dtype == F:
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)
        else:
            # ONNX Runtime folds the scales together, so a near tie can round the other way.
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            difference = np.abs(actual.astype(int) - expected)
            assert difference.max() <= 1
            assert difference.mean() < 0.05
    assert all(step["provider"] == "cpu" for step in session.explain()["steps"])


def test_a_quantised_embedding_layer():
    ids = RANDOM.integers(256, size=(2, 5)).astype(np.int32)
    parameters = [F(0.1), F(0.05), None, F(0.01), F(0.02), U(9), U(128), None, U(0), U(99)]
    model = build(
        "com.microsoft.QEmbedLayerNormalization", 17, ids, [None, *TABLES, *parameters], {}, 2
    )
    actual = rl.Session(model).run({"x": ids})["y0"]
    np.testing.assert_allclose(actual, peer(model, ids)[0], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("op", "x", "constants"),
    [
        ("QLinearSigmoid", IMAGE, [floats(6), U(0), *UNIT]),
        ("QLinearSigmoid", IMAGE, [*GIVEN, F(1), S(0)]),
        ("DynamicQuantizeMatMul", floats(5, 16), [weights(16, 7), floats(16)]),
        ("QGemm", TOKENS[0], [*GIVEN, weights(16, 7), floats(7), weights(5)]),
    ],
)
def test_parameters_that_do_not_fit_are_refused(op, x, constants):
    with pytest.raises(rl.ModelError, match=f"{op}.*quantise the model again"):
        rl.Session(build(f"com.microsoft.{op}", 17, x, constants, {}))
