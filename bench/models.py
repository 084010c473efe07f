"""The real models that the benchmarks and the parity tests share: their files and their inputs.

`python -m bench.models` fills the cache ahead of time, and prints the paths.
"""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bench import cache

Tensors = dict[str, NDArray[Any]]

# Who wrote a file: the model's publisher, or `torch.onnx.export` with `dynamo=True` or `False`.
Exporter = Literal["published", "dynamo", "legacy"]

CHECKOUT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True, kw_only=True)
class _Source:
    name: str
    source: str
    output: str
    exporters: tuple[Exporter, ...] = ("dynamo", "legacy")

    def path(self, exporter: Exporter | None = None) -> Path:
        """The ONNX file, fetched or exported on first use. The first exporter is the default."""
        chosen = exporter or self.exporters[0]
        return cache.model_file(f"{self.name}-{chosen}", lambda file: self._write(chosen, file))

    def _write(self, exporter: Exporter, file: Path) -> None:
        print(f"Caching {self.source} ({exporter}), once", file=sys.stderr)
        if exporter == "published":
            # Imported late: a process that only reads the cache should stay small.
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(self.source, "onnx/model.onnx"), file)
        else:
            command = [sys.executable, "-m", "bench.export", self.name, exporter, str(file)]
            subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.DEVNULL, check=True)


@dataclass(frozen=True, kw_only=True)
class TextModel(_Source):
    vocabulary: int
    inputs: tuple[str, ...] = ("input_ids", "attention_mask", "token_type_ids")

    def feed(
        self,
        batch: int,
        sequence: int,
        *,
        lengths: Sequence[int] | None = None,
        padding: Literal["left", "right"] = "right",
        seed: int = 0,
    ) -> Tensors:
        """Seeded tokens. `lengths` counts each sample's real ones; by default masks are full."""
        ids = np.random.default_rng(seed).integers(self.vocabulary, size=(batch, sequence))
        mask = np.arange(sequence) < np.array(lengths or [sequence] * batch)[:, None]
        if padding == "left":
            mask = mask[:, ::-1]
        tensors = {
            "input_ids": ids * mask,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
        }
        return {name: np.ascontiguousarray(tensors[name], np.int64) for name in self.inputs}


@dataclass(frozen=True, kw_only=True)
class ImageModel(_Source):
    output: str = "logits"
    inputs: tuple[str, ...] = ("pixel_values",)

    def feed(self, batch: int, *, seed: int = 0) -> Tensors:
        """Seeded noise, on the scale of normalised 224 x 224 images."""
        pixels = np.random.default_rng(seed).standard_normal((batch, 3, 224, 224), np.float32)
        return {"pixel_values": pixels}


Model = TextModel | ImageModel

MINILM = TextModel(
    name="minilm",
    source="Xenova/all-MiniLM-L6-v2",
    output="last_hidden_state",
    exporters=("published",),
    vocabulary=30522,
)
BERT = TextModel(
    name="bert",
    source="google-bert/bert-base-uncased",
    output="last_hidden_state",
    vocabulary=30522,
)
DISTILGPT2 = TextModel(
    name="distilgpt2",
    source="distilbert/distilgpt2",
    output="logits",
    vocabulary=50257,
    inputs=("input_ids", "attention_mask"),
)
VIT = ImageModel(name="vit", source="google/vit-base-patch16-224")
RESNET = ImageModel(name="resnet50", source="microsoft/resnet-50")
MOBILENET = ImageModel(name="mobilenetv2", source="torchvision's MobileNetV2")

MODELS: dict[str, Model] = {
    model.name: model for model in (MINILM, BERT, DISTILGPT2, VIT, RESNET, MOBILENET)
}

if __name__ == "__main__":
    for model in MODELS.values():
        for exporter in model.exporters:
            print(model.path(exporter), flush=True)
