"""A decoder and its cache on each engine. Each imports its library only when it is constructed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.engines import Settings

Ids = NDArray[np.int64]
Logits = NDArray[np.float32]

FILL_CHUNK = 256


class Decoder(ABC):
    length = 0

    @abstractmethod
    def __init__(self, file: Path, capacity: int, settings: Settings) -> None: ...

    @abstractmethod
    def prepare(self, ids: Ids) -> Callable[[], Logits]:
        """Returns the timed call, which takes in these tokens and gives all their logits."""

    @abstractmethod
    def rewind(self, length: int) -> None: ...

    @abstractmethod
    def fill(self, ids: Ids) -> None:
        """Adds as many positions to the cache, as cheaply as it can. Only their number matters."""


class RidgelineDecoder(Decoder):
    def __init__(self, file: Path, capacity: int, settings: Settings) -> None:
        import ridgeline as rl

        self.session = rl.Session(file, device=settings.device, threads=settings.threads)
        self.state = self.session.new_state(capacity)

    def prepare(self, ids: Ids) -> Callable[[], Logits]:
        self.length += ids.size
        return lambda: self.session.run({"input_ids": ids}, state=self.state)["logits"]

    def rewind(self, length: int) -> None:
        self.state.rewind(length)
        self.length = length

    def fill(self, ids: Ids) -> None:
        for start in range(0, ids.size, FILL_CHUNK):
            feed = {"input_ids": ids[:, start : start + FILL_CHUNK]}
            self.session.run(feed, state=self.state, last_token_only=True)
        self.length += ids.size


class OnnxRuntimeDecoder(Decoder):
    """As onnxruntime-genai runs it: everything is bound, and past and present share one buffer."""

    def __init__(self, file: Path, capacity: int, settings: Settings) -> None:
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = settings.threads
        self.session = ort.InferenceSession(file, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.wrap = ort.OrtValue.ortvalue_from_numpy
        self.vocabulary = self.session.get_outputs()[0].shape[2]
        self.mask = np.ones((1, capacity), np.int64)
        self.logits: Logits = np.empty(0, np.float32)
        self.caches: list[NDArray[np.float32]] = []
        self.bound: list[Any] = []
        for past in self.session.get_inputs()[2:]:
            self.caches.append(np.zeros((1, past.shape[1], capacity, past.shape[3]), np.float32))
            self.bound.append(buffer := self.wrap(self.caches[-1]))
            self.binding.bind_ortvalue_input(past.name, buffer)
            self.binding.bind_ortvalue_output(
                past.name.replace("past_key_values", "present"), buffer
            )

    def prepare(self, ids: Ids) -> Callable[[], Logits]:
        self.length += ids.size
        self.binding.bind_cpu_input("input_ids", ids)
        self.binding.bind_cpu_input("attention_mask", self.mask[:, : self.length])
        if self.logits.shape != (shape := (1, ids.size, self.vocabulary)):
            self.logits = np.full(shape, 0, np.float32)
            self.binding.bind_ortvalue_output("logits", self.wrap(self.logits))
        return partial(self._run, ids)

    def _run(self, _kept_alive: Ids) -> Logits:
        self.session.run_with_iobinding(self.binding)
        return self.logits

    def rewind(self, length: int) -> None:
        self.length = length

    def fill(self, ids: Ids) -> None:
        for cache in self.caches:
            repeated = np.arange(ids.size) % self.length
            cache[:, :, self.length : self.length + ids.size] = cache[:, :, repeated]
        self.length += ids.size


DECODERS: dict[str, type[Decoder]] = {
    "ridgeline": RidgelineDecoder,
    "onnxruntime": OnnxRuntimeDecoder,
}
