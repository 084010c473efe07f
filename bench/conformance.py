"""Counts the ONNX node tests that Ridgeline and ONNX Runtime pass: `python -m bench.conformance`.

Both get the same cases in one run, and are held to them by the comparison of ONNX's own runner.
"""

import argparse
import copy
import ctypes
import os
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Literal
from unittest import mock

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.runner import Runner

Engine = Callable[[onnx.ModelProto, list[Any]], Sequence[Any]]
Outcome = Literal["passed", "refused", "differs"]

FIRST_TYPE_OUTSIDE_NUMPY = onnx.TensorProto.BFLOAT16


def cases() -> list[Any]:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return list(collect_testcases(None))


def as_arrays(values: Sequence[Any]) -> list[Any]:
    """Tensors as arrays. Sequences and absent optionals stay as they are."""
    arrays = [numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]
    return [np.asarray(value) if isinstance(value, np.generic) else value for value in arrays]


def _flattened(values: Sequence[Any]) -> list[Any]:
    """Each sequence as its length and then its items, and None as -1.

    ONNX's runner overlooks missing items, and fails on None and on items of rank 0.
    """
    arrays = []
    for value in as_arrays(values):
        if isinstance(value, list):
            arrays += [np.array(len(value)), *as_arrays(value)]
        else:
            arrays.append(np.array(-1) if value is None else value)
    return arrays


def check(case: Any, engine: Engine) -> None:
    """Raises AssertionError if the outputs differ, and whatever the engine raises."""
    for inputs, outputs in case.data_sets:
        actual = engine(case.model, as_arrays(inputs))
        Runner.assert_similar_outputs(_flattened(outputs), _flattened(actual), case.rtol, case.atol)


def outcome(case: Any, engine: Engine) -> Outcome:
    try:
        check(case, engine)
    except AssertionError:
        return "differs"
    except Exception:  # ONNX Runtime's errors have no other base.
        return "refused"
    return "passed"


def run_ridgeline(model: onnx.ModelProto, inputs: list[Any]) -> Sequence[Any]:
    from ridgeline import backend

    outputs: Sequence[Any] = backend.run_model(model, inputs, threads=1)
    return outputs


def _to_peer(array: Any) -> Any:
    import onnxruntime as ort

    tensor = numpy_helper.from_array(array)
    value = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, tensor.data_type)
    ctypes.memmove(value.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return value


def _from_peer(value: Any) -> Any:
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
    return numpy_helper.to_array(tensor)


def run_onnxruntime(model: onnx.ModelProto, inputs: list[Any]) -> Sequence[Any]:
    """No case fails for its IR version, an unreleased opset or a type that only NumPy lacks."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    model = copy.deepcopy(model)
    model.ir_version = min(model.ir_version, 10)
    with mock.patch.dict(os.environ, ALLOW_RELEASED_ONNX_OPSET_ONLY="0"):
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    feed = dict(zip((value.name for value in model.graph.input), inputs, strict=True))
    ports = [*model.graph.input, *model.graph.output]
    if all(port.type.tensor_type.elem_type < FIRST_TYPE_OUTSIDE_NUMPY for port in ports):
        return list(session.run(None, feed))
    values = session.run_with_ort_values(None, {name: _to_peer(x) for name, x in feed.items()})
    return [_from_peer(value) for value in values]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.conformance", description=__doc__)
    parser.add_argument("--list", action="store_true", help="name each case that does not pass")
    listing = parser.parse_args().list
    suite = cases()
    print(f"onnx {onnx.__version__} has {len(suite)} node tests")
    for title, engine in [("Ridgeline", run_ridgeline), ("ONNX Runtime", run_onnxruntime)]:
        outcomes = {case.name: outcome(case, engine) for case in suite}
        counts = Counter(outcomes.values())
        print(f"{title}:", ", ".join(f"{count} {result}" for result, count in counts.most_common()))
        for name, result in outcomes.items():
            if listing and result != "passed":
                print(f"  {name} {result}")


if __name__ == "__main__":
    main()
