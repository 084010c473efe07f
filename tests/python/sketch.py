"""Writes a small ONNX model one node at a time, together with the inputs to run it on."""

import numpy as np
import ridgeline as rl
from onnx import helper, numpy_helper

DEVICES = [device["name"] for device in rl.devices() if device["available"]]


class Sketch:
    """`sketch.Add(x, 1.0)` adds a node and returns its output's name.

    An operand is a name, or else a constant: an array, Python floats (float32) or ints (int64).
    """

    def __init__(self, seed=0, opset=20):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.feed = {}
        self.inputs = []
        self.constants = []
        self.nodes = []

    def random(self, *shape):
        return self.rng.uniform(-1, 1, shape).astype(np.float32)

    def input(self, array, dims=None):
        name = f"x{len(self.feed)}"
        self.feed[name] = array = _as_array(array)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, dims or array.shape))
        return name

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(_as_array(array), name))
        return name

    def node(self, op, *operands, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *operands, **attributes: self.node(op, *operands, **attributes)

    def model(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "sketch", self.inputs, results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])
        return model.SerializeToString()

    def session(self, *outputs, **options):
        return rl.Session(self.model(*outputs), **options)

    def run(self, *outputs, **options):
        return list(self.session(*outputs, **options).run(self.feed).values())


def _as_array(value):
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.array(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array
