"""The classes that ONNX Runtime writes in Python."""

from ridgeline.onnxruntime._binding import IOBinding
from ridgeline.onnxruntime._session import InferenceSession
from ridgeline.onnxruntime._values import OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
