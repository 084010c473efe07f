"""The models with `precision="bf16"`, beside Ridgeline's own fp32 and OpenVINO's bf16."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bench import accuracy, host, models, report
from bench.cases import Case
from bench.engines import Settings
from bench.latency import Runner, UntunedError
from bench.models import Tensors
from bench.remote import Remote
from bench.rounds import Summary, turn_order

FP32, BF16, PEER = "Ridgeline fp32", "Ridgeline bf16", "OpenVINO bf16"

LEAST_COSINE = 0.999


@dataclass(frozen=True)
class Result:
    case: str
    seconds: dict[str, Summary]
    relative_errors: dict[str, float]  # From Ridgeline's fp32.
    least_cosine: float | None  # Between Ridgeline's embeddings in bf16 and in fp32.


def has_unit(settings: Settings) -> bool:
    return "avx512_bf16" in host.cpu_flags() and not settings.avx2


def least_cosine(actual: Tensors, expected: Tensors, feed: Tensors) -> float:
    """Over a batch of MiniLM's embeddings, each the mean over a sample's unmasked tokens."""
    mask = feed["attention_mask"][..., None].astype(np.float64)
    a, b = ((each[models.MINILM.output] * mask).sum(axis=1) for each in (actual, expected))
    return float(np.min((a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))))


def measure(case: Case, engines: Sequence[str], settings: Settings, rounds: int) -> Result:
    rounded = replace(settings, bf16=True)
    contenders = {FP32: ("ridgeline", settings), BF16: ("ridgeline", rounded)}
    # Without the unit OpenVINO computes in fp32, whatever it is asked.
    if "openvino" in engines and has_unit(settings):
        contenders[PEER] = ("openvino", rounded)

    settings.path(case.model)
    with ExitStack() as processes:
        runners = {
            title: processes.enter_context(Remote(title, partial(Runner, engine, case, own)))
            for title, (engine, own) in contenders.items()
        }
        if untuned := runners[BF16].call(Runner.explain)[1]:
            raise UntunedError(f"steps run on the reference provider: {', '.join(untuned)}")
        outputs = {title: runner.call(Runner.outputs) for title, runner in runners.items()}
        exact = outputs.pop(FP32)
        errors = {
            title: accuracy.relative_error(title, each, exact) for title, each in outputs.items()
        }
        cosine = None
        if case.model == models.MINILM:
            cosine = least_cosine(outputs[BF16], exact, case.feed())
            if not cosine >= LEAST_COSINE:
                raise accuracy.MismatchError(f"{BF16} has a cosine of {cosine:.5f} to fp32")

        turns: dict[str, list[float]] = {title: [] for title in runners}
        for round_index in range(rounds):
            for title in turn_order(list(runners), round_index):
                turns[title].append(runners[title].call(Runner.take_turn))
    return Result(
        case.name, {title: Summary.of(each) for title, each in turns.items()}, errors, cosine
    )


def section(conditions: report.Conditions, results: Sequence[Result]) -> str:
    speeds = [_speeds(result) for result in results]
    rows = [
        {"Case": result.case}
        | {
            f"{title}, ms": f"{report.figure(each.median * report.MILLI)} ±{each.spread:.0%}"
            for title, each in result.seconds.items()
        }
        | _multiples(speed)
        | {f"{title}, error": f"{error:.1e}" for title, error in result.relative_errors.items()}
        for result, speed in zip(results, speeds, strict=True)
    ]
    if len(results) > 1:
        means = {key: statistics.geometric_mean(each[key] for each in speeds) for key in speeds[0]}
        rows.append({"Case": "**Geometric mean**"} | _multiples(means))

    paragraphs = [
        f"The models in bf16 on {conditions.cpu}. Errors are relative L2, from Ridgeline's fp32. "
        + _units(conditions.settings),
        report.table(rows),
    ]
    if cosines := [each.least_cosine for each in results if each.least_cosine is not None]:
        paragraphs.append(f"MiniLM's embeddings keep a cosine of {min(cosines):.6f} to fp32.")
    return "\n\n".join(paragraphs)


def _units(settings: Settings) -> str:
    if not has_unit(settings):
        cause = "AVX2 has" if settings.avx2 else "This processor has"
        return (
            f"{cause} no bf16 unit, so OpenVINO's bf16 cannot be timed. Ridgeline's is widened: "
            "the same rounded values, on the fp32 kernels."
        )
    if "amx_bf16" in host.cpu_flags():
        return "Ridgeline uses AVX-512 BF16. OpenVINO may use this processor's AMX too."
    return "The processor has AVX-512 BF16."


def _speeds(result: Result) -> dict[str, float]:
    ours = result.seconds[BF16].median
    return {
        f"Speed vs {title}": each.median / ours
        for title, each in result.seconds.items()
        if title != BF16
    }


def _multiples(speeds: dict[str, float]) -> report.Row:
    return {heading: f"{speed:.2f}\N{MULTIPLICATION SIGN}" for heading, speed in speeds.items()}
