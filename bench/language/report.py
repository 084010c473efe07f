"""The language models' results as Markdown."""

from collections.abc import Sequence

from bench import floor
from bench.engines import ENGINES
from bench.language.measure import Result, Timing
from bench.report import figure, table

TIMES = "\N{MULTIPLICATION SIGN}"


def section(results: Sequence[Result]) -> str:
    roofline = floor.highest([sample for result in results for sample in result.rooflines])
    return "\n\n".join(
        [
            "## Language models",
            "Prefill computes the logits of every token. ONNX Runtime has I/O binding and shared "
            "cache buffers, and binding is outside its time. The floor of a token is its weights "
            f"and its cache at {roofline.bytes_per_second / 1e9:.1f} GB/s.",
            table(
                _speed_row(result.model, timing, roofline)
                for result in results
                for timing in result.timings
            ),
            "Peak memory is the process's over all the cases, less what it had before it opened "
            "the model. The error is that of Ridgeline's logits from ONNX Runtime's (relative L2).",
            table(map(_memory_row, results)),
        ]
    )


def _speed_row(model: str, timing: Timing, roofline: floor.Roofline) -> dict[str, str]:
    row = {"Model": model, "Case": timing.case.name}
    for engine, seconds in timing.seconds.items():
        row[f"{ENGINES[engine].title}, ms"] = (
            f"{figure(seconds.median * 1e3)} ±{seconds.spread:.0%}"
        )
    ours = timing.seconds["ridgeline"].median
    row["Tokens/s"] = figure(timing.case.tokens / ours)
    row["Speed vs ONNX Runtime"] = f"{timing.seconds['onnxruntime'].median / ours:.2f}{TIMES}"
    if timing.case.tokens == 1:
        least = timing.work.compulsory_bytes / roofline.bytes_per_second
        row |= {"Floor, ms": figure(least * 1e3), "Share of floor": f"{least / ours:.0%}"}
    return row


def _memory_row(result: Result) -> dict[str, str]:
    sizes = {"File": result.file_bytes, "Cache": result.cache_bytes}
    sizes |= {f"{ENGINES[engine].title}'s peak": peak for engine, peak in result.peak_bytes.items()}
    share = (result.peak_bytes["ridgeline"] - result.cache_bytes) / result.file_bytes
    return (
        {"Model": result.model}
        | {f"{name}, MiB": f"{size / 2**20:.0f}" for name, size in sizes.items()}
        | {"(Peak - cache) / file": f"{share:.2f}{TIMES}", "Error": f"{result.relative_error:.1e}"}
    )
