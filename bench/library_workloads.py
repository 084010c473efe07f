"""What a user would do with five libraries that run their models through `onnxruntime`.

Each function imports its library, loads the model, and returns the work to time. None knows which
engine is behind the import. Models come from Hugging Face or from inside the packages.
"""

import io
import random
import subprocess
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Work: TypeAlias = Callable[[], dict[str, Any]]

MINILM = "Xenova/all-MiniLM-L6-v2"
LINES = [
    "The morning train leaves at a quarter past seven",
    "Invoice 4821 is due on the first of March",
    "Keep this door closed while the machine is running",
    "Fresh bread and coffee are served until noon",
    "Visitors must sign in at the front desk",
    "The library opens again on Monday",
]


def passages(count: int) -> list[str]:
    """Of one to eight sentences each."""
    chance = random.Random(0)
    return [". ".join(chance.choices(LINES, k=chance.randint(1, 8))) for _ in range(count)]


def minilm_folder() -> str:
    from huggingface_hub import hf_hub_download

    tokenizer = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")
    paths = [hf_hub_download(MINILM, f) for f in ("config.json", "onnx/model.onnx", *tokenizer)]
    return str(Path(paths[0]).parent)


def fastembed() -> Work:
    """64 passages through MiniLM."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    source = ModelSource(hf=MINILM)
    TextEmbedding.add_custom_model(MINILM, PoolingType.MEAN, True, source, dim=384)
    model = TextEmbedding(MINILM, specific_model_path=minilm_folder())
    texts = passages(64)
    return lambda: {"embeddings": np.stack(list(model.embed(texts)))}


def sentence_transformers(**model_kwargs: Any) -> Work:
    """64 passages through MiniLM."""
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(
        minilm_folder(), backend="onnx", device="cpu", model_kwargs=model_kwargs
    )
    texts = passages(64)
    return lambda: {"embeddings": model.encode(texts, normalize_embeddings=True)}


def optimum_io_binding() -> Work:
    """The same, with Optimum binding PyTorch's tensors by their addresses."""
    return sentence_transformers(use_io_binding=True)


def rapidocr() -> Work:
    """A page of six lines, through detection, orientation and recognition."""
    import rapidocr as library
    from PIL import Image, ImageDraw, ImageFont

    page = Image.new("RGB", (960, 736), "white")
    for row, line in enumerate(LINES):
        corner = (40, 60 + 105 * row)
        ImageDraw.Draw(page).text(corner, line, "black", ImageFont.load_default(34))
    # Named outright, so that it never turns to its own download site.
    models = Path(library.__file__).parent / "models"
    paths = {
        f"{task}.model_path": str(next(models.glob(f"*_{task.lower()}_*.onnx")))
        for task in ("Det", "Cls", "Rec")
    }
    engine = library.RapidOCR(params={"Global.log_level": "error", **paths})

    def work() -> dict[str, Any]:
        found = engine(np.asarray(page))
        return {"texts": found.txts, "boxes": found.boxes, "scores": found.scores}

    return work


def speech(rate: int) -> np.ndarray[Any, Any]:
    """The lines as espeak-ng reads them, with a second of silence before each."""
    parts = []
    for line in LINES:
        spoken = subprocess.run(["espeak-ng", "--stdout", line], capture_output=True, check=True)
        with wave.open(io.BytesIO(spoken.stdout)) as sound:
            samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2") / 2**15
            times = np.arange(0, len(samples), sound.getframerate() / rate)
        parts += [np.zeros(rate), np.interp(times, np.arange(len(samples)), samples)]
    return np.concatenate(parts).astype(np.float32)


def silero_vad() -> Work:
    """Six spoken lines, 32 ms at a time, on one thread."""
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    model, audio = load_silero_vad(onnx=True), torch.from_numpy(speech(16000))

    def work() -> dict[str, Any]:
        spans = get_speech_timestamps(audio, model, min_silence_duration_ms=500)
        return {
            "spans": [(span["start"], span["end"]) for span in spans],
            "chances": model.audio_forward(audio, 16000).numpy(),
        }

    return work


def documents(count: int) -> list[bytes]:
    """JSON Lines, CSV, HTML and Python in turn, of growing length."""
    layouts = (
        ("", '{{"id": {0}, "text": "{1}"}}\n', ""),
        ("id,text,seen\n", "{0},{1},true\n", ""),
        ("<!DOCTYPE html>\n<html><body>\n", '<p id="p{0}">{1}</p>\n', "</body></html>\n"),
        ("import sys\n", '\n\ndef say_{0}():\n    print("{1}", file=sys.stderr)\n', ""),
    )
    contents = []
    for index in range(count):
        head, row, tail = layouts[index % len(layouts)]
        rows = (row.format(number, LINES[number % len(LINES)]) for number in range(index + 4))
        contents.append((head + "".join(rows) + tail).encode())
    return contents


def magika() -> Work:
    """40 small files, one at a time."""
    from magika import Magika

    contents = documents(40)
    model = Magika()

    def work() -> dict[str, Any]:
        results = [model.identify_bytes(content) for content in contents]
        return {
            "labels": [str(result.output.label) for result in results],
            "scores": [result.score for result in results],
        }

    return work


LIBRARIES = {
    "fastembed": fastembed,
    "sentence-transformers": sentence_transformers,
    "rapidocr": rapidocr,
    "silero-vad": silero_vad,
    "magika": magika,
}
WORKLOADS = {**LIBRARIES, "optimum-io-binding": optimum_io_binding}
