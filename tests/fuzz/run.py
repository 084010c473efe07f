"""Makes the seeds and runs the fuzzers that `make fuzz` built. A finding is left in the fuzzer's
folder as crash-*, oom-* or timeout-*; passing that file to the fuzzer there repeats it.
"""

import argparse
import io
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
from test_random_graphs import draw

from bench import conformance

BUILD = Path(__file__).resolve().parents[2] / "build/fuzz"
LONGEST_INPUT = 16384
PAYLOAD_MODELS = 100  # One byte of an input picks among them.


def random_models(count):
    for seed in range(count):
        graph, outputs = draw(seed)
        yield graph.model(*(value.name for value in outputs))


def onnx_seeds():
    yield from (case.model.SerializeToString() for case in conformance.cases())
    yield from random_models(200)


def npy_seeds():
    types = ["?", "i1", "<u2", ">i4", "<i8", "<f2", "<f4", ">f8"]
    shapes = [(), (0,), (5,), (2, 3), (2, 1, 4)]
    for dtype, shape, order, version in itertools.product(types, shapes, "CF", (1, 2, 3)):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones(shape, dtype, order), (version, 0))
        yield file.getvalue()


# The payload's fuzzer compiles its own seeds from models.
SEEDS = {
    "onnx": ("corpus", onnx_seeds),
    "npy": ("corpus", npy_seeds),
    "payload": ("models", lambda: random_models(PAYLOAD_MODELS)),
}


def fuzz(parser, seconds):
    folder = BUILD / "runs" / parser
    place, seeds = SEEDS[parser]
    for name in ("corpus", place):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        if len(seed) <= LONGEST_INPUT or place == "models":
            (folder / place / f"seed{index:04}.{parser}").write_bytes(seed)
    command = [
        BUILD / f"tests/fuzz/fuzz_{parser}",
        "corpus",
        f"-max_total_time={seconds}",
        f"-max_len={LONGEST_INPUT}",
        "-timeout=30",
        "-print_final_stats=1",
        "-verbosity=0",
    ]
    return subprocess.run(command, cwd=folder, check=False).returncode


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--parser", action="append", choices=SEEDS, help="default: all")
    arguments.add_argument("--seconds", type=int, default=900, help="for each parser")
    chosen = arguments.parse_args()
    return max(fuzz(parser, chosen.seconds) != 0 for parser in chosen.parser or SEEDS)


if __name__ == "__main__":
    sys.exit(main())
