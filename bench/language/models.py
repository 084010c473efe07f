"""The language models' files. `python -m bench.language.models [NAME...]` makes and lists them."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from bench import cache
from bench.language import llama
from bench.models import CHECKOUT

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM2_SHAPE = llama.Shape(
    layers=30, width=576, inner=1536, heads=9, key_heads=3, vocabulary=49152, positions=8192,
    theta=1e5,
)  # fmt: skip
LLAMA_1B_SHAPE = llama.Shape(
    layers=16, width=2048, inner=8192, heads=32, key_heads=8, vocabulary=128256, positions=8192,
    theta=5e5,
)  # fmt: skip


def _export(form: str, file: Path) -> None:
    command = [sys.executable, "-m", "bench.language.export", form, str(file)]
    subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.DEVNULL, check=True)


def _quantize(accuracy_level: int, file: Path) -> None:
    # Imported late: a process that only reads the cache should stay small.
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        onnx.load(path("smollm2-gqa")),
        block_size=llama.BLOCK,
        is_symmetric=True,
        accuracy_level=accuracy_level,
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(file), use_external_data_format=True)


def _seeded_1b(file: Path) -> None:
    random = np.random.default_rng(0)

    def weight(_: str, shape: tuple[int, ...]) -> NDArray[np.float32] | llama.Int4:
        if len(shape) == 1:
            return np.ones(shape, np.float32)
        blocks = (shape[0], shape[1] // llama.BLOCK)
        codes = random.bit_generator.random_raw(shape[0] * shape[1] // 16).view(np.uint8)
        # Scales of both signs, as the quantiser gives them, and of a size that keeps variance.
        scales = (random.random(blocks, np.float32) - 0.5) * np.float32(0.75 / shape[1] ** 0.5)
        return llama.Int4(codes.reshape(*blocks, -1), scales)

    llama.write(LLAMA_1B_SHAPE, weight, file)


FILES: dict[str, Callable[[Path], None]] = {
    "smollm2-gqa": partial(_export, "gqa"),
    "smollm2-gqa-int4": partial(_quantize, 4),
    "smollm2-gqa-int4-level0": partial(_quantize, 0),
    "llama-1b-int4": _seeded_1b,
    "smollm2-legacy": partial(_export, "legacy"),
    "smollm2-dynamo": partial(_export, "dynamo"),
}


PLAIN = ("smollm2-legacy", "smollm2-dynamo")  # The others have GroupQueryAttention.


def path(name: str) -> Path:
    """The ONNX file, made on first use."""
    return cache.model_file(name, FILES[name])


if __name__ == "__main__":
    for name in sys.argv[1:] or FILES:
        print(path(name), flush=True)
