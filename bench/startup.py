"""From opening a model's file to its first answer, and the memory that workers on one file share.

Every figure is from a new process that has imported its library, with the files in the page cache.
"""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter

from bench import accuracy, cache, models, report
from bench.engines import ENGINES, Settings
from bench.models import Tensors
from bench.remote import Remote
from bench.rounds import Summary, turn_order

MODELS = (models.MINILM, models.BERT)
SIZES = (1, 16)
WORKERS = 4

Answer = Callable[[Tensors], Tensors]


def _ridgeline(path: Path, settings: Settings) -> Answer:
    import ridgeline as rl

    return rl.Session(path, device=settings.device, threads=settings.threads, replan=False).run


def _onnxruntime(
    path: Path, settings: Settings, optimized: bool = False, save_to: Path | None = None
) -> Answer:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = settings.threads
    options.log_severity_level = 3
    if optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if save_to:
        # With its weights in a file of their own, which it maps, it starts sooner.
        options.optimized_model_filepath = str(save_to)
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, f"{save_to.name}.data")
    session = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(names, feed), strict=True))


def _openvino(path: Path, settings: Settings, cache_folder: Path | None = None) -> Answer:
    import openvino as ov

    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": settings.threads}
    if cache_folder:
        config["CACHE_DIR"] = str(cache_folder)
    compiled = ov.Core().compile_model(path, "CPU", config)
    return lambda feed: {port.any_name: array for port, array in compiled(feed).items()}


@dataclass(frozen=True)
class Way:
    """One way to start an engine on a model."""

    engine: str
    file: str
    open: Callable[[], Answer]
    prepare: Callable[[], object] | None = None  # Writes what `open` reads.


def _compile(source: Path, destination: Path, settings: Settings) -> None:
    import ridgeline as rl

    rl.compile(source, destination, device=settings.device)


def _ways(source: Path, folder: Path, settings: Settings) -> list[Way]:
    compiled, optimized = folder / "compiled.onnx", folder / "optimized.onnx"
    cached = partial(_openvino, source, settings, folder / "cache")
    return [
        Way("onnxruntime", "original", partial(_onnxruntime, source, settings)),
        Way(
            "onnxruntime",
            "optimised",
            partial(_onnxruntime, optimized, settings, optimized=True),
            partial(_onnxruntime, source, settings, save_to=optimized),
        ),
        Way("openvino", "original", partial(_openvino, source, settings)),
        Way("openvino", "cached", cached, cached),
        Way("ridgeline", "original", partial(_ridgeline, source, settings)),
        Way(
            "ridgeline",
            "compiled",
            partial(_ridgeline, compiled, settings),
            partial(_compile, source, compiled, settings),
        ),
    ]


class Worker:
    """Inside a new process."""

    def __init__(self, way: Way) -> None:
        import_module(way.engine)
        self._way = way

    def prepare(self) -> None:
        assert self._way.prepare
        self._way.prepare()

    def first_answer(self, feed: Tensors) -> tuple[float, Tensors]:
        start = perf_counter()
        self._answer = self._way.open()
        outputs = self._answer(feed)
        return perf_counter() - start, outputs

    def proportional_bytes(self) -> int:
        """Its resident memory, with each shared page divided among those that map it."""
        words = Path("/proc/self/smaps_rollup").read_text().split()
        return int(words[words.index("Pss:") + 1]) * 1024


@dataclass(frozen=True)
class Start:
    engine: str
    file: str
    seconds: Summary
    workers_bytes: int  # Of `WORKERS` processes together, beyond their idle size.


@dataclass(frozen=True)
class Result:
    model: str
    weight_bytes: int  # The size of the original's files.
    starts: list[Start]


def _worker(way: Way) -> Remote[Worker]:
    return Remote(way.engine, partial(Worker, way))


def _first_answer(way: Way, feed: Tensors) -> tuple[float, Tensors]:
    with _worker(way) as worker:
        return worker.call(Worker.first_answer, feed)


def _workers_bytes(way: Way, feed: Tensors) -> int:
    with ExitStack() as processes:
        workers = [processes.enter_context(_worker(way)) for _ in range(WORKERS)]
        idle = sum(worker.call(Worker.proportional_bytes) for worker in workers)
        for worker in workers:
            worker.call(Worker.first_answer, feed)
        return sum(worker.call(Worker.proportional_bytes) for worker in workers) - idle


def measure(
    model: models.TextModel, engines: Sequence[str], settings: Settings, rounds: int
) -> Result:
    source, feed = settings.path(model), model.feed(*SIZES)
    # Beside the models, since a temporary folder may be on another kind of file system.
    with tempfile.TemporaryDirectory(dir=cache.root()) as folder:
        every = _ways(source, Path(folder), settings)
        expected = _first_answer(every[0], feed)[1]
        ways = {f"{way.engine} {way.file}": way for way in every if way.engine in engines}
        memory = {}
        for name, way in ways.items():
            if way.prepare:
                with _worker(way) as worker:
                    worker.call(Worker.prepare)
            memory[name] = _workers_bytes(way, feed)  # This also warms the page cache.

        seconds: dict[str, list[float]] = {name: [] for name in ways}
        for round_index in range(rounds):
            for name in turn_order(list(ways), round_index):
                elapsed, outputs = _first_answer(ways[name], feed)
                accuracy.require_close(name, outputs, expected)
                seconds[name].append(elapsed)
    starts = [
        Start(way.engine, way.file, Summary.of(seconds[name]), memory[name])
        for name, way in ways.items()
    ]
    return Result(model.name, sum(file.stat().st_size for file in source.parent.iterdir()), starts)


def section(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        peers = [start.seconds.median for start in result.starts if start.engine == "onnxruntime"]
        for start in result.starts:
            seconds = start.seconds
            row = {
                "Model": result.model,
                "Engine": f"{ENGINES[start.engine].title}, {start.file}",
                "First answer, ms": f"{report.figure(seconds.median * 1e3)} ±{seconds.spread:.0%}",
            }
            if peers:
                row["Speed vs ONNX Runtime's quicker"] = f"{min(peers) / seconds.median:.2f}"
            row[f"{WORKERS} processes, in weights"] = (
                f"{start.workers_bytes / result.weight_bytes:.2f}"
            )
            rows.append(row)
    heading = "From opening the file to the first answer at {}x{}, and the memory (PSS) of workers:"
    return f"{heading.format(*SIZES)}\n\n{report.table(rows)}"
