"""The zoo: models that people have, each cached together with the inputs of one typical call."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from bench import cache
from bench.models import CHECKOUT, Tensors

NAMES = (
    "whisper-encoder",
    "whisper-decoder",
    "t5",
    "distilbert-sst2",
    "ms-marco",
    "dinov2",
    "detr",
    "wav2vec2",
    "piper",
    "bert-optimized",
    "minilm-optimized",
    "silero-vad",
    "ocr-detect",
    "ocr-orient",
    "ocr-read",
    "magika",
)

INPUTS = "inputs.npz"


def path(name: str) -> Path:
    """The ONNX file, made on first use by a process that takes PyTorch's memory with it."""

    def write(file: Path) -> None:
        print(f"Caching {name}, once", file=sys.stderr)
        command = [sys.executable, "-m", "bench.zoo_export", name, str(file)]
        subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.DEVNULL, check=True)

    return cache.model_file(f"zoo-{name}", write)


def feed(name: str) -> Tensors:
    with np.load(path(name).with_name(INPUTS)) as arrays:
        return dict(arrays)
