"""Calls that need no session. Each returns what the command line prints with `--json`."""

import json
from typing import TYPE_CHECKING, Any

from ridgeline import _core
from ridgeline._arguments import (
    Arrays,
    Dims,
    ExplainOptions,
    Model,
    SessionOptions,
    Shapes,
    session_options,
    workload,
)
from ridgeline._report import Report

if TYPE_CHECKING:
    from typing import Unpack


def explain(
    model: Model,
    *,
    dims: Dims | None = None,
    shapes: Shapes | None = None,
    inputs: Arrays | None = None,
    measure: bool = False,
    past: int | None = None,
    **options: "Unpack[ExplainOptions]",
) -> Report:
    """Like `Session(model, **options).explain()`, but loads no weights unless it measures.

    The model may also be a Hugging Face `config.json` or its folder, with the `dims` "batch",
    "tokens" and "context". Then `weights` and `kv_cache` suppose another format, such as "fp8" or
    "nvfp4", and `device_count` splits the model tensor-parallel.
    """
    call = workload(dims, shapes, inputs, past)
    return Report(_core.explain(model, session_options(**options), call, measure))


def check(
    model: Model,
    inputs: Arrays | None = None,
    *,
    dims: Dims | None = None,
    shapes: Shapes | None = None,
    expected: Arrays | None = None,
    tolerance: float | None = None,
    rewrites: int | None = None,
    bisect: bool = False,
    **options: "Unpack[SessionOptions]",
) -> dict[str, Any]:
    """Compares the optimised plan with the reference, step by step.

    The verdict is `result["ok"]`; `first_difference` and `first_nan` name the steps at fault.

    Args:
        model: The path of an ONNX file, or its bytes.
        inputs: Those that are not given are generated, by `shapes` and `dims`.
        expected: Outputs to compare with instead of the reference.
        tolerance: Relative L2 error. Default: 1e-4 for float32.
        rewrites: Stop after this many rewrites.
        bisect: On a difference, search for the first rewrite that brings it about.
        options: Those of `Session`.
    """
    text = _core.check(
        model,
        session_options(**options),
        workload(dims, shapes, inputs),
        {} if expected is None else expected,
        tolerance,
        rewrites,
        bisect,
    )
    result: dict[str, Any] = json.loads(text)
    return result


def operators() -> list[dict[str, Any]]:
    """Returns the `name`, `domain`, `family` and oldest opset (`since`) of each ONNX operator."""
    rows: list[dict[str, Any]] = json.loads(_core.operators())
    return rows


def kernels() -> list[dict[str, Any]]:
    """Returns the descriptor of every kernel in this build."""
    descriptors: list[dict[str, Any]] = json.loads(_core.kernels())
    return descriptors


def devices() -> list[dict[str, Any]]:
    """Returns every device that can be explained. Those that are `available` can also run."""
    found: list[dict[str, Any]] = json.loads(_core.devices())
    return found


def measure_roofline(device: str = "cpu", threads: int | None = None) -> dict[str, Any]:
    """Measures `fp32_flops_per_second` and `bytes_per_second`, in about a second."""
    roofline: dict[str, Any] = json.loads(_core.measure_roofline(device, threads))
    return roofline
