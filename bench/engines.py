"""The engines, behind one interface.

Each imports its library only when it is constructed, so a process holds just the one it measures.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from bench import synthetic
from bench.cases import Subject
from bench.models import Exporter, Tensors


@dataclass(frozen=True)
class Settings:
    """What every engine is given alike."""

    threads: int
    avx2: bool = False
    exporter: Exporter = "dynamo"
    bf16: bool = False  # For Ridgeline and OpenVINO.

    @property
    def device(self) -> str:
        return "cpu-avx2" if self.avx2 else "cpu"

    def path(self, model: Subject) -> Path:
        """The file written by the chosen exporter, or the model's only file."""
        if isinstance(model, synthetic.Graph) or self.exporter not in model.exporters:
            return model.path()
        return model.path(self.exporter)


class Engine(ABC):
    title: ClassVar[str]

    # The call that is timed: the library's own method, with no Python of ours in between.
    run: Callable[[Tensors], Any]

    @abstractmethod
    def __init__(self, model: Subject, settings: Settings) -> None: ...

    def outputs(self, feed: Tensors) -> Tensors:
        """The result of `run`, by output name."""
        return dict(self.run(feed))


class Ridgeline(Engine):
    title = "Ridgeline"

    def __init__(self, model: Subject, settings: Settings) -> None:
        import ridgeline as rl

        self.session = rl.Session(
            settings.path(model),
            device=settings.device,
            threads=settings.threads,
            precision="bf16" if settings.bf16 else "model",
        )
        self.run = self.session.run


class OnnxRuntime(Engine):
    title = "ONNX Runtime"

    def __init__(self, model: Subject, settings: Settings) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = settings.threads
        session = ort.InferenceSession(settings.path(model), options, ["CPUExecutionProvider"])
        self._names = [output.name for output in session.get_outputs()]
        self.run = partial(session.run, self._names)

    def outputs(self, feed: Tensors) -> Tensors:
        return dict(zip(self._names, self.run(feed), strict=True))


class OpenVino(Engine):
    title = "OpenVINO"

    def __init__(self, model: Subject, settings: Settings) -> None:
        if settings.avx2:
            os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
        import openvino as ov

        config = {
            # Left to itself, it picks bf16 where the CPU has it.
            "INFERENCE_PRECISION_HINT": "bf16" if settings.bf16 else "f32",
            "INFERENCE_NUM_THREADS": settings.threads,
            "PERFORMANCE_HINT": "LATENCY",
        }
        compiled = ov.Core().compile_model(settings.path(model), "CPU", config)
        # Its fastest way in and out. Unlike the others', these outputs last until the next run.
        request = compiled.create_infer_request()
        self.run = partial(request.infer, share_inputs=True, share_outputs=True)

    def outputs(self, feed: Tensors) -> Tensors:
        return {port.any_name: array for port, array in self.run(feed).items()}


class NumPy(Engine):
    title = "NumPy"

    def __init__(self, model: Subject, settings: Settings) -> None:
        if not isinstance(model, synthetic.Graph):
            raise TypeError(f"{model.name} has no NumPy version")
        self.run = model.numpy


# By the name of the distribution that provides each.
ENGINES: dict[str, type[Engine]] = {
    "ridgeline": Ridgeline,
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVino,
    "numpy": NumPy,
}
