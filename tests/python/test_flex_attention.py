"""FlexAttention's subgraphs are inlined, with the values that they capture."""

import numpy as np
import pytest
import ridgeline as rl
from value_models import parse

PORTS = "(float[b, 4, t, 8] q, float[b, 2, t, 8] k, float[b, 1, t, t] bias) => (y)"


def with_scores(nodes):
    body = f"g (scores) => (result) {{ {nodes} }}"
    return parse(f"{PORTS} {{ y = ai.onnx.preview.FlexAttention<score_mod = {body}>(q, k, k) }}")


def test_a_captured_bias_runs_on_the_attention_kernel():
    rng = np.random.default_rng(0)
    q, k, bias = (
        rng.standard_normal(s, np.float32) for s in [(2, 4, 5, 8), (2, 2, 5, 8), (2, 1, 5, 5)]
    )
    session = rl.Session(with_scores("result = Add(scores, bias)"))
    keys = k.repeat(2, axis=1)
    weights = np.exp(q @ keys.swapaxes(2, 3) / 8**0.5 + bias)
    expected = weights / weights.sum(-1, keepdims=True) @ keys
    np.testing.assert_allclose(
        session.run({"q": q, "k": k, "bias": bias})["y"], expected, atol=1e-5
    )
    assert any("Attention" in step["implements"] for step in session.explain()["steps"])


@pytest.mark.parametrize(
    ("nodes", "error", "message"),
    [
        ("result = Cast<to=11>(scores)", rl.ModelError, "its score_mod turns float32"),
        (
            "result = NonZero(scores)",
            rl.UnsupportedError,
            "its score_mod has control flow or sizes",
        ),
        (
            "result = ImageDecoder(scores)",
            rl.UnsupportedError,
            "unsupported operators: ImageDecoder",
        ),
    ],
)
def test_a_bad_subgraph_is_refused(nodes, error, message):
    with pytest.raises(error, match=message):
        rl.Session(with_scores(nodes))
