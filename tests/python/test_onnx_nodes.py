"""ONNX's node tests. Each case passes, or is refused for a reason that the model shows."""

import copy
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import ridgeline as rl
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

DOCS = Path(__file__).parents[2] / "docs" / "operators.md"
TABLE = DOCS.read_text(encoding="utf-8").split("## Operators\n\n")[1].split("\n\n")[0]
OPERATORS = set(re.findall(r"`(\w+)`", TABLE))
TYPES = {
    getattr(TensorProto, name)
    for name in ["FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "BOOL"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}

# Cases that still run, but whose expected values are not held against us.
DISPUTED = {
    r"logsoftmax_small_log_probability.*expanded(_ver18)?$": "the graph rounds them to 0",
    r"attention_4d_causal_fp16_expanded": "they carry the rounding of a Softmax done in float16",
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "they count the overhang of ceil_mode as padding, which ONNX Runtime does not"
    ),
}

with warnings.catch_warnings(), np.errstate(all="ignore"):
    warnings.simplefilter("ignore")
    CASES = collect_testcases(None)


def as_array(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value)


def is_training(case):
    node = case.model.graph.node[0]
    inputs = case.data_sets[0][0]
    if node.op_type == "Dropout":
        return len(inputs) == 3 and bool(inputs[2]) and inputs[1] != 0
    return any(attribute.name == "training_mode" and attribute.i for attribute in node.attribute)


def reason_to_refuse(case):
    graph = case.model.graph
    if any(node.domain or node.op_type not in OPERATORS for node in graph.node):
        return "operator"
    if any(v.type.tensor_type.elem_type not in TYPES for v in [*graph.input, *graph.output]):
        return "element type"
    return "training mode" if is_training(case) else None


def parameter(case):
    marks = [
        pytest.mark.xfail(reason=reason, raises=AssertionError, strict=False)
        for pattern, reason in DISPUTED.items()
        if re.search(pattern, case.name)
    ]
    return pytest.param(case, id=case.name, marks=marks)


def with_symbolic_shapes(model):
    model = copy.deepcopy(model)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
    return model


def run(model, inputs, optimize):
    session = rl.Session(model.SerializeToString(), optimize=optimize, threads=1)
    names = [value.name for value in model.graph.input]
    outputs = session.run({n: as_array(value) for n, value in zip(names, inputs, strict=True)})
    return [outputs[value.name] for value in model.graph.output]


@pytest.mark.parametrize("mode", ["reference", "optimized", "symbolic"])
@pytest.mark.parametrize("case", [parameter(case) for case in CASES if not reason_to_refuse(case)])
def test_node(case, mode):
    model = with_symbolic_shapes(case.model) if mode == "symbolic" else case.model
    for inputs, outputs in case.data_sets:
        for actual, output in zip(run(model, inputs, mode != "reference"), outputs, strict=True):
            expected = as_array(output)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            rtol = case.rtol
            if (
                expected.dtype.name == "bfloat16"
            ):  # Two units in the last place, as in ONNX's runner.
                actual, expected, rtol = actual.astype("f"), expected.astype("f"), 2**-6
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=rtol, atol=case.atol)
            else:
                np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("reason", "message"),
    [
        ("operator", "unsupported operators"),
        ("element type", "elements are not supported|only tensors are supported"),
        ("training mode", "training mode"),
    ],
)
def test_other_cases_are_refused(reason, message):
    cases = [case for case in CASES if reason_to_refuse(case) == reason]
    assert cases
    for case in cases:
        with pytest.raises(rl.UnsupportedError, match=message):
            run(case.model, case.data_sets[0][0], optimize=True)


def test_docs_list_the_supported_operators():
    everything = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    nodes = [helper.make_node(name, [], [name]) for name in sorted(everything)]
    outputs = [helper.make_empty_tensor_value_info(name) for name in everything]
    graph = helper.make_graph(nodes, "everything", [], outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 29)])
    with pytest.raises(rl.UnsupportedError) as error:
        rl.Session(model.SerializeToString())
    assert everything - set(re.findall(r"(\w+) \(node", str(error.value))) == OPERATORS
