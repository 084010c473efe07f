"""ONNX Runtime's Python interface, run by Ridgeline.

In your own code, `import ridgeline.onnxruntime as ort` is the whole change. For libraries that
import `onnxruntime` themselves, call `install()` first.
"""

import importlib.util
from typing import TYPE_CHECKING

from ridgeline.onnxruntime import _install, capi
from ridgeline.onnxruntime._binding import IOBinding
from ridgeline.onnxruntime._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
)
from ridgeline.onnxruntime._install import install, is_installed
from ridgeline.onnxruntime._metadata import ModelMetadata, NodeArg
from ridgeline.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ridgeline.onnxruntime._providers import get_all_providers, get_available_providers, get_device
from ridgeline.onnxruntime._session import InferenceSession
from ridgeline.onnxruntime._settings import set_global_thread_pool_sizes
from ridgeline.onnxruntime._values import OrtValue

__version__ = _install.VERSION

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "is_installed",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
]

if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name):
        # `from onnxruntime import quantization` would look for it under this package's own name.
        tool = f"onnxruntime.{name}"
        if name in _install.TOOLS and is_installed() and importlib.util.find_spec(tool):
            return importlib.import_module(tool)
        raise AttributeError(f"ridgeline.onnxruntime has no '{name}'")
