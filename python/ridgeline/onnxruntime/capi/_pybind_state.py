"""Another name for `onnxruntime_pybind11_state`."""

from ridgeline.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403
