"""ONNX Runtime's own operators, against ONNX Runtime."""

import numpy as np
import pytest
import ridgeline as rl
from one_node import RANDOM, build, check, floats

X = floats(2, 5, 32)
FLAGS = np.int32([[1, 1, 1, 1, 1], [0, 1, 0, 1, 0]])
ANGLES = floats(20, 8)
TABLES = [np.cos(ANGLES), np.sin(ANGLES)]
PROJECTION = [floats(32, 96) / 6, floats(96)]


def check_microsoft(op, x, constants, attributes, outputs=1):
    check(f"com.microsoft.{op}", 17, x, constants, attributes, outputs)


@pytest.mark.parametrize(
    ("op", "x", "constants", "attributes"),
    [
        ("Gelu", X, [], {}),
        ("BiasGelu", X, [floats(32)], {}),
        ("FastGelu", X, [], {}),
        ("FastGelu", X, [floats(32)], {}),
        ("QuickGelu", X, [], {}),
        ("QuickGelu", X, [], {"alpha": 1.0}),
        ("FusedMatMul", X, [floats(2, 7, 32)], {"transB": 1, "alpha": 0.25}),
        ("FusedMatMul", X, [floats(2, 5, 7)], {"transA": 1, "transBatchA": 1, "transBatchB": 1}),
        ("FusedGemm", X[0], [floats(7, 32), floats(7)], {"transB": 1, "activation": "Relu"}),
        ("FusedGemm", X[0], [floats(32, 7)], {"activation": "LeakyRelu", "activation_alpha": 0.2}),
        ("FusedConv", X, [floats(4, 5, 3), floats(4), floats(2, 4, 30)], {"activation": "Relu"}),
        (
            "FusedConv",
            X,
            [floats(4, 5, 3)],
            {"activation": "Clip", "activation_params": [0.0, 2.0]},
        ),
        (
            "FusedConv",
            X,
            [floats(4, 5, 3)],
            {"activation": "HardSigmoid", "activation_params": [0.1, 0.4]},
        ),
        ("RotaryEmbedding", X, [np.int64([3]), *TABLES], {}),
        ("RotaryEmbedding", X, [RANDOM.integers(20, size=(2, 5)), *TABLES], {"interleaved": 1}),
        (
            "RotaryEmbedding",
            X,
            [np.int64([0]), *TABLES],
            {"num_heads": 1, "rotary_embedding_dim": 16},
        ),
        ("RotaryEmbedding", floats(2, 3, 5, 16), [np.int64([1]), *TABLES], {}),
    ],
)
def test_one_output(op, x, constants, attributes):
    check_microsoft(op, x, constants, attributes)


def test_normalisations():
    vectors = [floats(32) for _ in range(3)]
    with_sum = [True, False, False, True]
    check_microsoft("SkipLayerNormalization", X, [floats(2, 5, 32), *vectors], {}, with_sum)
    check_microsoft("SkipLayerNormalization", X, [floats(1, 5, 32), vectors[0]], {"epsilon": 0.1})
    check_microsoft(
        "SkipSimplifiedLayerNormalization", X, [floats(2, 5, 32), *vectors[:2]], {}, with_sum
    )
    check("SimplifiedLayerNormalization", 17, X, vectors[:1], {"epsilon": 0.1})
    ids = RANDOM.integers(9, size=(2, 5), dtype=np.int32)
    tables = [floats(9, 32), floats(8, 32), floats(2, 32), *vectors[:2]]
    check_microsoft("EmbedLayerNormalization", ids, [FLAGS, *tables, FLAGS], {}, 3)
    check_microsoft("EmbedLayerNormalization", ids, [FLAGS, *tables, None, ids % 8], {}, 2)


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize(
    "mask",
    [
        None,
        np.int32([5, 2]),
        np.int32([5, 4, 0, 0]),
        FLAGS | np.int32([1, 0, 0, 0, 0]),
        np.ones((2, 5, 5), np.int32) - np.eye(5, k=1, dtype=np.int32),
    ],
)
def test_attention(mask, unidirectional):
    attributes = {"num_heads": 4, "unidirectional": unidirectional}
    check_microsoft("Attention", X, [*PROJECTION, mask, None, floats(1, 4, 5, 5)], attributes)
    if mask is None or mask.shape != (4,):
        check_microsoft(
            "MultiHeadAttention",
            X,
            [floats(2, 5, 32), floats(2, 5, 32), floats(96), mask],
            attributes,
        )


def test_attention_with_a_past():
    attributes = {"num_heads": 4, "unidirectional": 1, "scale": 0.2}
    past = floats(2, 2, 4, 3, 8)
    check_microsoft("Attention", X, [*PROJECTION, None, past], attributes, 2)
    check_microsoft("MultiHeadAttention", X, [X + 1, X * 2, None, None, None, *past], attributes, 3)
    check_microsoft("MultiHeadAttention", X, list(past), {"num_heads": 4})
    check_microsoft(
        "Attention", X, [*PROJECTION, FLAGS], {"num_heads": 2, "qkv_hidden_sizes": [24, 24, 48]}
    )


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 2},
        {"softcap": 1.5, "scale": 0.5},
        {"smooth_softmax": 1},
    ],
)
@pytest.mark.parametrize(("batch", "tokens", "past"), [(2, 5, 0), (2, 1, 6), (1, 3, 4)])
def test_group_query_attention(batch, tokens, past, attributes):
    q, k, v = (floats(batch, tokens, 16 * heads) for heads in (4, 2, 2))
    lengths = [np.full(batch, past + tokens - 1, np.int32), np.int32(past + tokens)]
    rest = [
        *floats(2, batch, 2, past, 16),
        *lengths,
        *(TABLES if "do_rotary" in attributes else []),
    ]
    attributes = {"num_heads": 4, "kv_num_heads": 2, **attributes}
    check_microsoft("GroupQueryAttention", q, [k, v, *rest], attributes, 3)
    check_microsoft("GroupQueryAttention", np.dstack([q, k, v]), [None, None, *rest], attributes, 3)


def test_group_query_attention_on_samples_of_different_lengths():
    past = floats(2, 2, 2, 6, 16)
    past[:, 1, :, 3:] = 0
    operands = [*floats(2, 2, 1, 32), *past, np.int32([6, 3]), np.int32(7), *TABLES]
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    check_microsoft("GroupQueryAttention", floats(2, 1, 64), operands, attributes, 3)


@pytest.mark.parametrize(
    ("op", "constants", "attributes", "kernel"),
    [
        ("Attention", [*PROJECTION, FLAGS], {"num_heads": 4}, "attention"),
        ("SkipLayerNormalization", [X, floats(32), floats(32)], {}, "elementwise_layer_norm"),
        ("SkipSimplifiedLayerNormalization", [X, floats(32)], {}, "elementwise_rms_norm"),
    ],
)
def test_they_reach_the_fused_kernels(op, constants, attributes, kernel):
    session = rl.Session(build(f"com.microsoft.{op}", 17, X, constants, attributes))
    steps = session.explain()["steps"]
    assert {step["provider"] for step in steps} == {"cpu"}
    assert kernel in {step["kernel"].split(".")[1] for step in steps}


def test_what_is_missing_is_refused():
    attributes = {"num_heads": 4, "past_present_share_buffer": 1}
    with pytest.raises(rl.UnsupportedError, match="shared buffer"):
        rl.Session(build("com.microsoft.Attention", 17, X, PROJECTION, attributes))
