"""Models in ONNX's text form, and comparing values of any kind with ONNX Runtime's."""

import numpy as np
import onnx
import onnxruntime
import ridgeline as rl
from onnx import numpy_helper


def proto(text, opset=20, **weights):
    domains = f'"": {opset}, "ai.onnx.ml": 4, "ai.onnx.preview": 1'
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{domains}]> model {text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items()
    )
    return model


def parse(text, opset=20, **weights):
    return proto(text, opset, **weights).SerializeToString()


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def strings(values):
    return np.array(values, object)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for item, wanted in zip(actual, expected, strict=True):
            assert_same(item, wanted)
    elif expected is not None and expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_agrees_everywhere(model, feeds, folder):
    """Optimised or not, and compiled; and the tools take the same calls."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model, options)
    rl.compile(model, folder / "compiled.onnx")
    sessions = [
        rl.Session(model),
        rl.Session(model, optimize=False),
        rl.Session(folder / "compiled.onnx", replan=False),
    ]
    for feed in feeds:
        expected = peer.run(None, feed)
        for session in sessions:
            assert_same(list(session.run(feed).values()), expected)
    assert rl.check(model, inputs=feeds[0])["ok"]
    assert rl.explain(model, inputs=feeds[0])["plan_id"]
