"""The model cache: folders outside the checkout, each filled once and never seen half-written."""

import fcntl
import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def root() -> Path:
    """$RIDGELINE_CACHE, else $XDG_CACHE_HOME/ridgeline, else ~/.cache/ridgeline."""
    if chosen := os.environ.get("RIDGELINE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ridgeline"


def model_file(entry: str, write: Callable[[Path], object]) -> Path:
    """Returns the entry's `model.onnx`, calling `write` with a path to create it on first use.

    An entry is a folder, so that a model and its external data appear in one rename.
    """
    models = root().absolute() / "models"
    folder = models / entry
    if not folder.exists():
        models.mkdir(parents=True, exist_ok=True)
        with (models / f".{entry}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():  # Another process may have filled it while this one waited.
                with tempfile.TemporaryDirectory(dir=models, prefix=f".{entry}.") as scratch:
                    staged = Path(scratch) / entry
                    staged.mkdir()
                    write(staged / "model.onnx")
                    staged.rename(folder)
    return folder / "model.onnx"
