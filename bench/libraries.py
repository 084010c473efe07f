"""Times unmodified libraries from end to end, on ONNX Runtime and after `install()`.

Each measurement is a process of its own, so that neither engine's threads or imports touch the
other's. Loading the model and the first pass are not timed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from bench.library_workloads import LIBRARIES, WORKLOADS
from bench.rounds import Summary, turn_order

ENGINES = ("onnxruntime", "ridgeline")


def work_here(library: str, engine: str, seconds: float) -> dict[str, Any]:
    """The first pass's results, who computed them, and the times of further passes."""
    import ridgeline.onnxruntime

    if engine == "ridgeline":
        ridgeline.onnxruntime.install()
    work = WORKLOADS[library]()
    session = ridgeline.Session
    with mock.patch.object(session, "run", autospec=True, side_effect=session.run) as run:
        results = {name: np.asarray(value).tolist() for name, value in work().items()}
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return {
        "results": results,
        "seconds": times,
        "ridgeline_runs": run.call_count,
        "onnxruntime_loaded": "onnxruntime_pybind11_state" in Path("/proc/self/maps").read_text(),
    }


def work_apart(
    library: str, engine: str, seconds: float = 0, python: Sequence[str] = (sys.executable,)
) -> dict[str, Any]:
    """`work_here`, in a new process."""
    with tempfile.NamedTemporaryFile("r") as answer:
        command = [*python, "-m", "bench.libraries", library, "--seconds", str(seconds)]
        command += ["--worker", engine, answer.name]
        subprocess.run(command, cwd=Path(__file__).parents[1], stdout=sys.stderr, check=True)
        outcome: dict[str, Any] = json.load(answer)
    return outcome


def table_row(library: str, rounds: int, seconds: float) -> str:
    times: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    for index in range(rounds):
        for engine in turn_order(ENGINES, index):
            times[engine].append(statistics.median(work_apart(library, engine, seconds)["seconds"]))
    theirs, ours = (Summary.of(times[engine]) for engine in ENGINES)
    work = (WORKLOADS[library].__doc__ or "").rstrip(".")
    cells = " | ".join(f"{each.median * 1e3:,.0f} ±{each.spread:.0%}" for each in (theirs, ours))
    return f"| {library} | {work} | {cells} | {theirs.median / ours.median:.2f}× |"  # noqa: RUF001


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.libraries", description=__doc__)
    parser.add_argument("libraries", nargs="*", help=f"default: {', '.join(LIBRARIES)}")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each engine")
    parser.add_argument("--seconds", type=float, default=4, help="of timed work in each process")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.libraries if name not in WORKLOADS]:
        parser.error(f"there is no workload '{unknown[0]}'; use {', '.join(WORKLOADS)}")
    if arguments.worker:
        engine, answer = arguments.worker
        outcome = work_here(arguments.libraries[0], engine, arguments.seconds)
        Path(answer).write_text(json.dumps(outcome))
        return
    if arguments.rounds < 1 or arguments.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    print("| Library | Work | ONNX Runtime, ms | Ridgeline, ms | Speed |\n|---|---|--:|--:|--:|")
    for library in arguments.libraries or LIBRARIES:
        print(table_row(library, arguments.rounds, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
