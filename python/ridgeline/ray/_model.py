"""A model that is compiled once and opened anywhere in a cluster."""

import hashlib
import os
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import ray

import ridgeline as rl
from ridgeline._arguments import Model, SessionOptions
from ridgeline.ray._node_files import HeldCopy

if TYPE_CHECKING:
    from typing import Unpack

_MODEL_FILE = "model_ctx.onnx"

_copies: "weakref.WeakKeyDictionary[rl.Session, HeldCopy]" = weakref.WeakKeyDictionary()


def assigned_threads() -> int | None:
    """The whole CPUs that Ray gave this actor or task, at least one. None in the driver."""
    context = ray.get_runtime_context()
    if context.worker.mode != ray.WORKER_MODE:
        return None
    return max(1, int(context.get_assigned_resources().get("CPU", 0)))


class SharedModel:
    """Compiles a model here and puts it in Ray's object store. It is small to pass to actors.

    Args:
        model: The path of an ONNX file, or its bytes. Only this process reads it.
        folder: Where on its own disk each node keeps its copy. Default: Ray's temporary folder.
        options: Those of `Session`. `threads` defaults to the CPUs of the actor that opens it. For
            a cluster of mixed CPUs, name a `device` that all have, such as "cpu-avx2".
    """

    def __init__(
        self,
        model: Model,
        *,
        folder: str | os.PathLike[str] | None = None,
        **options: "Unpack[SessionOptions]",
    ) -> None:
        self._folder = folder
        self._options = options
        with tempfile.TemporaryDirectory(prefix="ridgeline-") as scratch:
            compiled = rl.compile(model, Path(scratch, _MODEL_FILE), **options)
            # The ONNX file names its payload by a hash, so it stands for both.
            self._digest = hashlib.sha256(compiled.model.read_bytes()).hexdigest()[:32]
            paths = filter(None, (compiled.model, compiled.payload))
            self._files = ray.put(
                {path.name: np.asarray(np.memmap(path, np.uint8, "r")) for path in paths}
            )

    def open(self) -> rl.Session:
        """A session on this node's copy of the weights, which the first caller there fetches."""
        context = ray.get_runtime_context()
        root = Path(self._folder or context.get_temp_dir(), f"ridgeline-models-{os.getuid()}")
        # A copy for each node, so that nodes on one machine behave as if they were apart.
        name = f"{context.get_node_id()[:16]}-{self._digest}"
        copy = HeldCopy(root, name, lambda: ray.get(self._files))
        options = self._options.copy()
        if options.get("threads") is None:
            options["threads"] = assigned_threads()
        session = rl.Session(copy.folder / _MODEL_FILE, **options)
        _copies[session] = copy
        return session
