"""Parity and speed beside ONNX Runtime on the zoo's models: `python -m bench.zoo [NAME...]`."""

import argparse
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from bench import accuracy, zoo_models
from bench.rounds import turn_order

# ONNX Runtime's workers spin after a run, and would slow the next engine's turn.
PAUSE_SECONDS = 0.05
PROFILE_SHARE = 0.05


def take_turn(run: Callable[[], object], seconds: float) -> float:
    time.sleep(PAUSE_SECONDS)
    run()  # The other engine has evicted the weights from the caches.
    samples: list[float] = []
    while sum(samples) < seconds:
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def compare(name: str, arguments: argparse.Namespace) -> float:
    """Prints the model's row, and returns how many times as fast as ONNX Runtime it ran."""
    import onnxruntime as ort
    import ridgeline as rl

    path, feed = zoo_models.path(name), zoo_models.feed(name)
    session = rl.Session(path, threads=arguments.threads)
    actual = session.run(feed)
    options = ort.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3
    peer = ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    expected = dict(zip(actual, peer.run(list(actual), feed), strict=True))
    error = accuracy.require_close("Ridgeline", actual, expected)

    runs = {"ridgeline": partial(session.run, feed), "peer": partial(peer.run, None, feed)}
    turns: dict[str, list[float]] = {engine: [] for engine in runs}
    for index in range(arguments.rounds):
        for engine in turn_order(list(runs), index):
            turns[engine].append(take_turn(runs[engine], arguments.seconds))
    ours, theirs = (statistics.median(times) for times in turns.values())
    times = f"{ours * 1e3:.2f} | {theirs * 1e3:.2f}"
    print(f"| `{name}` | {error:.0e} | {times} | {theirs / ours:.2f} |", flush=True)
    if arguments.profile:
        steps = session.explain(inputs=feed, measure=True)["steps"]
        shares: Counter[str] = Counter()
        for step in steps:
            shares[step["kernel"].partition("/")[0]] += step["share"]
        large = [
            f"{kernel} {share:.0%}"
            for kernel, share in shares.most_common()
            if share > PROFILE_SHARE
        ]
        print(f"| | {', '.join(large)} | | | |")
    return theirs / ours


def main() -> int:
    import ridgeline as rl

    parser = argparse.ArgumentParser(prog="python -m bench.zoo", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(zoo_models.NAMES))
    parser.add_argument("--threads", type=int, default=rl.devices()[0]["cores"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each engine's turn")
    parser.add_argument("--profile", action="store_true", help="list kernels above 5%% of a run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(zoo_models.NAMES):
        parser.error(f"no model {', '.join(sorted(unknown))}; use {', '.join(zoo_models.NAMES)}")
    if min(arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")

    print("| Model | Relative error | Ridgeline, ms | ONNX Runtime, ms | Speed-up |")
    print("|---|---|---|---|---|")
    names = arguments.names or zoo_models.NAMES
    ratios = []
    for name in names:
        try:
            ratios.append(compare(name, arguments))
        except (rl.Error, accuracy.MismatchError) as error:
            print(f"| `{name}` | {error} | | | |")
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"| Geometric mean of {len(ratios)} | | | | **{mean:.2f}** |")
    return 0 if len(ratios) == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
