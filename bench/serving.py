"""Several callers at once: throughput and tail latency, as a server would see them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np

from bench import accuracy, models
from bench.engines import ENGINES, Settings
from bench.models import Tensors
from bench.remote import Remote
from bench.rounds import Summary, turn_order

CALLERS = 4
SESSIONS = 2
REQUESTS = 500  # In each turn.
SHORTEST, LONGEST = 8, 256  # Tokens.

MODEL = models.MINILM


@dataclass(frozen=True)
class Measurement:
    requests_per_second: Summary
    p50_seconds: Summary
    p99_seconds: Summary


class Server:
    """Inside an engine's process: the callers drain one queue, the same for every engine."""

    def __init__(self, engine: str, settings: Settings) -> None:
        self._sessions = [ENGINES[engine](MODEL, settings) for _ in range(SESSIONS)]
        self._callers = ThreadPoolExecutor(CALLERS)
        # Log-uniform, as most real texts are short.
        lengths = np.geomspace(SHORTEST, LONGEST, REQUESTS).round().astype(int)
        np.random.default_rng(0).shuffle(lengths)
        self._feeds = [MODEL.feed(1, int(length)) for length in lengths]

    def outputs(self) -> list[Tensors]:
        """Every request's answer, computed under the same load as is timed."""
        return list(self._callers.map(self._answer, range(REQUESTS)))

    def take_turn(self) -> tuple[float, float, float]:
        """Requests per second, and the 50th and 99th percentiles of their latency."""
        start = perf_counter()
        latencies = list(self._callers.map(self._time, range(REQUESTS)))
        throughput = REQUESTS / (perf_counter() - start)
        p50, p99 = np.percentile(latencies, [50, 99])
        return throughput, float(p50), float(p99)

    def _answer(self, request: int) -> Tensors:
        return self._sessions[request % SESSIONS].outputs(self._feeds[request])

    def _time(self, request: int) -> float:
        start = perf_counter()
        self._sessions[request % SESSIONS].run(self._feeds[request])
        return perf_counter() - start


def measure(engines: Sequence[str], settings: Settings, rounds: int) -> dict[str, Measurement]:
    with ExitStack() as processes:
        servers = {
            engine: processes.enter_context(Remote(engine, partial(Server, engine, settings)))
            for engine in dict.fromkeys(["onnxruntime", *engines])
        }
        # This is also the warm-up.
        answers = {engine: server.call(Server.outputs) for engine, server in servers.items()}
        for engine in engines:
            for actual, expected in zip(answers[engine], answers["onnxruntime"], strict=True):
                accuracy.require_close(engine, actual, expected)

        turns: dict[str, list[tuple[float, float, float]]] = {engine: [] for engine in engines}
        for round_index in range(rounds):
            for engine in turn_order(engines, round_index):
                turns[engine].append(servers[engine].call(Server.take_turn))
    return {
        engine: Measurement(*map(Summary.of, zip(*turns[engine], strict=True)))
        for engine in engines
    }
