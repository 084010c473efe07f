"""Runs one node with fixed and symbolic shapes, optimised and not, against ONNX Runtime."""

import itertools

import numpy as np
import onnxruntime
import ridgeline as rl
from onnx import helper, numpy_helper

RANDOM = np.random.default_rng(7)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def build(op, opset, x, constants, attributes, outputs=1, symbolic=False):
    """One node, of which `x` is the input and the other operands are initializers."""
    domain, _, op = op.rpartition(".")
    names = [f"c{i}" if value is not None else "" for i, value in enumerate(constants)]
    wanted = [True] * outputs if isinstance(outputs, int) else outputs
    results = [f"y{i}" if wants else "" for i, wants in enumerate(wanted)]
    shape = [f"d{axis}" for axis in range(x.ndim)] if symbolic else x.shape
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], results, domain=domain, **attributes)],
        op,
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape)],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [
            numpy_helper.from_array(np.asarray(value), name)
            for name, value in zip(names, constants, strict=True)
            if name
        ],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model.SerializeToString()


def peer(model, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options).run(None, {"x": x})


def check(op, opset, x, constants, attributes, outputs=1, expected=None):
    if expected is None:
        expected = peer(build(op, opset, x, constants, attributes, outputs), x)
    for symbolic, optimize in itertools.product([False, True], repeat=2):
        model = build(op, opset, x, constants, attributes, outputs, symbolic)
        results = rl.Session(model, optimize=optimize, threads=1).run({"x": x})
        for actual, wanted in zip(results.values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)
