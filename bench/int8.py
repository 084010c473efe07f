"""int8 models, as ONNX Runtime's own tools quantise them: speed, and the error against fp32.

Both engines run the same file, and take turns as in the fp32 suite.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from bench import accuracy, host, latency, models, report
from bench.cases import Case
from bench.engines import ENGINES, Settings
from bench.models import Exporter, Tensors
from bench.remote import Remote
from bench.rounds import Summary, turn_order

PAIR = ("ridgeline", "onnxruntime")

CALIBRATION_SEEDS = range(100, 108)

# One code that rounds the other way changes all that follows, so a single input's error is noisy.
ERROR_SAMPLES = 8


@dataclass(frozen=True, kw_only=True)
class Dynamic(models.TextModel):
    """`quantize_dynamic` with its defaults: int8 weights, with one scale for each."""

    original: models.TextModel

    def _write(self, exporter: Exporter, file: Path) -> None:
        import onnx
        from onnxruntime import quantization

        quantization.quantize_dynamic(onnx.load(self.original.path(exporter)), file)


@dataclass(frozen=True, kw_only=True)
class Qdq(models.ImageModel):
    """`quantize_static` in the form that ONNX Runtime runs fastest on x86: uint8 activations, and
    int8 weights with a scale for each filter."""

    original: models.ImageModel

    def _write(self, exporter: Exporter, file: Path) -> None:
        import onnx
        from onnxruntime import quantization

        feeds = (self.feed(1, seed=seed) for seed in CALIBRATION_SEEDS)
        quantization.quantize_static(
            onnx.load(self.original.path(exporter)),
            file,
            SimpleNamespace(get_next=partial(next, feeds, None)),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )


def _dynamic(model: models.TextModel) -> Dynamic:
    return Dynamic(
        name=f"{model.name}-int8",
        source=model.source,
        output=model.output,
        exporters=model.exporters[-1:],
        vocabulary=model.vocabulary,
        original=model,
    )


MINILM = _dynamic(models.MINILM)
BERT = _dynamic(models.BERT)
RESNET = Qdq(
    name="resnet50-qdq", source=models.RESNET.source, exporters=("legacy",), original=models.RESNET
)

CASES = {
    case.name: case
    for case in (
        Case(MINILM, (1, 16), ()),
        Case(MINILM, (1, 128), ()),
        Case(MINILM, (32, 128), ()),
        Case(BERT, (1, 128), ()),
        Case(BERT, (1, 512), ()),
        Case(RESNET, (1,), ()),
        Case(RESNET, (8,), ()),
    )
}


@dataclass(frozen=True)
class Result:
    case: str
    seconds: dict[str, Summary]  # By engine.
    errors: dict[str, float]  # The mean relative L2 error against the fp32 model.

    @property
    def speedup(self) -> float:
        """The median of the rounds' ratios, from which the machine's drift cancels."""
        ours, theirs = (self.seconds[engine].rounds for engine in PAIR)
        return statistics.median(b / a for a, b in zip(ours, theirs, strict=True))


class Runner(latency.Runner):
    def answer(self, feed: Tensors) -> Tensors:
        return self._engine.outputs(feed)


def measure(case: Case, settings: Settings, rounds: int) -> Result:
    model = case.model
    assert isinstance(model, Dynamic | Qdq)
    settings = replace(settings, exporter=model.exporters[0])
    settings.path(model)
    batches = -(-ERROR_SAMPLES // case.sizes[0])
    feeds = [model.feed(*case.sizes, seed=seed) for seed in range(batches)]
    original = replace(case, model=model.original)
    with Remote("fp32", partial(Runner, "onnxruntime", original, settings)) as oracle:
        expected = [oracle.call(Runner.answer, feed) for feed in feeds]

    with ExitStack() as processes:
        runners = {
            engine: processes.enter_context(Remote(engine, partial(Runner, engine, case, settings)))
            for engine in PAIR
        }
        if untuned := runners["ridgeline"].call(Runner.explain)[1]:
            raise latency.UntunedError(f"steps run on the reference provider: {', '.join(untuned)}")
        errors = {
            engine: statistics.fmean(
                accuracy.relative_error(engine, runner.call(Runner.answer, feed), answer)
                for feed, answer in zip(feeds, expected, strict=True)
            )
            for engine, runner in runners.items()
        }
        turns: dict[str, list[float]] = {engine: [] for engine in PAIR}
        for round_index in range(rounds):
            for engine in turn_order(PAIR, round_index):
                turns[engine].append(runners[engine].call(Runner.take_turn))
    return Result(case.name, {engine: Summary.of(turns[engine]) for engine in PAIR}, errors)


def measure_all(names: Sequence[str], settings: Settings, rounds: int) -> list[Result]:
    results = []
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        results.append(measure(CASES[name], settings, rounds))
    return results


def section(results: Sequence[Result]) -> str:
    def row(result: Result) -> report.Row:
        ours, theirs = (result.errors[engine] for engine in PAIR)
        times = {
            f"{ENGINES[engine].title}, ms": f"{report.figure(seconds.median * report.MILLI)} "
            f"± {seconds.spread:.0%}"
            for engine, seconds in result.seconds.items()
        }
        return {
            "Case": result.case,
            **times,
            "Speed-up": f"{result.speedup:.2f}",
            "Error": f"{ours:.4f}",
            "ONNX Runtime's": f"{theirs:.4f}",
            "Error ratio": f"{ours / theirs:.2f}",
        }

    mean = statistics.geometric_mean(result.speedup for result in results)
    return "\n\n".join(
        [
            "int8, with each engine's relative L2 error against the fp32 model:",
            report.table(map(row, results)),
            f"The geometric mean of the speed-ups is {mean:.2f}.",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.int8", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (default: all)"
    )
    parser.add_argument("--threads", type=int, default=host.physical_cores())
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"no case {unknown[0]}; there are {', '.join(CASES)}")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    settings = Settings(arguments.threads)
    print(section(measure_all(arguments.cases or list(CASES), settings, arguments.rounds)))


if __name__ == "__main__":
    # By its own name, so that the engines' processes can unpickle its classes.
    from bench import int8

    int8.main()
