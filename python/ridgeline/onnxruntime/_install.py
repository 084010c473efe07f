"""Makes `import onnxruntime` give this package.

Libraries look for ONNX Runtime in three ways: they import it or a submodule, they ask
`importlib.util.find_spec`, and they ask `importlib.metadata` for its version. Entries in
`sys.modules` answer the first two, and a finder answers the third.
"""

import importlib
import importlib.metadata
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

# The release of ONNX Runtime whose interface this is. Libraries choose features by it.
VERSION = "1.32.0"

# Its Python tools for editing models. They run no model except through `onnxruntime`, so they work
# on this package as they are.
TOOLS = ("backend", "datasets", "quantization", "tools", "transformers")

_NAME = "onnxruntime"
_PACKAGE = "ridgeline.onnxruntime"
_CORE = (
    *("", ".capi", ".capi._pybind_state"),
    *(".capi.onnxruntime_inference_collection", ".capi.onnxruntime_pybind11_state"),
)
_HELPERS = (".transformers", ".transformers.io_binding_helper")


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return {
            "METADATA": f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {VERSION}\n",
            "top_level.txt": f"{_NAME}\n",
        }.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Any:
        return Path(__file__).parents[1] / path


class _Finder(importlib.metadata.DistributionFinder):
    """Finds the real package's tools if it is there, and a distribution of its name if not."""

    def __init__(self, real_folders: list[str]) -> None:
        self._real_folders = real_folders
        self._has_distribution = any(importlib.metadata.distributions(name=_NAME))

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        parent, _, name = fullname.rpartition(".")
        if parent != _NAME or name not in TOOLS:
            return None
        return PathFinder.find_spec(fullname, self._real_folders)

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context | None = None
    ) -> Iterable[importlib.metadata.Distribution]:
        wanted = context is None or (context.name or _NAME).lower() == _NAME
        return [_Distribution()] if wanted and not self._has_distribution else []


def is_installed() -> bool:
    """Whether `import onnxruntime` gives this package."""
    return sys.modules.get(_NAME) is sys.modules[_PACKAGE]


def install() -> None:
    """Makes every later `import onnxruntime` in this process give `ridgeline.onnxruntime`.

    Call it before importing the libraries that use it. If the real package is already imported, it
    is replaced for later imports only, and a RuntimeWarning names the packages that still hold it.
    Calling it again does nothing.
    """
    if is_installed():
        return
    replaced = [name for name in sys.modules if name.partition(".")[0] == _NAME]
    if sys.modules.get(_NAME) is not None:
        warnings.warn(
            "onnxruntime was imported before ridgeline.onnxruntime.install(), so it still runs its "
            f"open sessions, and those of: {', '.join(_holders()) or 'no other package'}. "
            "Call install() before any import of it",
            RuntimeWarning,
            stacklevel=2,
        )
    for name in replaced:
        del sys.modules[name]

    real = PathFinder.find_spec(_NAME)
    folders = list(real.submodule_search_locations or ()) if real and real.origin else []
    sys.meta_path.insert(0, _Finder(folders))
    for suffix in _CORE if folders else _CORE + _HELPERS:
        sys.modules[_NAME + suffix] = importlib.import_module(_PACKAGE + suffix)


def _holders() -> list[str]:
    """The imported packages that have the real module or its session class among their globals."""
    real = sys.modules[_NAME]
    held = {id(real), id(getattr(real, "InferenceSession", real))}
    packages = {
        name.partition(".")[0]
        for name, module in list(sys.modules.items())
        if isinstance(module, ModuleType) and not held.isdisjoint(map(id, vars(module).values()))
    }
    return sorted(packages - {_NAME})
