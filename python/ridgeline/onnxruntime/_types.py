"""Element types under their three names: NumPy's, ONNX's number, and ONNX Runtime's text."""

import importlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ridgeline.onnxruntime._errors import refusal

Array: TypeAlias = NDArray[Any]
ElementType: TypeAlias = DTypeLike | int

# In the order of TensorProto.DataType, as far as elements fill whole bytes. ONNX Runtime packs
# narrower ones, and NumPy does not.
_NUMPY_NAMES = (
    *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool"),
    *("float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"),
)
NUMBERS = {name: number for number, name in enumerate(_NUMPY_NAMES, start=1)}

_RENAMED = {
    "float32": "float",
    "float64": "double",
    "object": "string",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
}


def type_text(dtype: np.dtype[Any] | str) -> str:
    """Such as "tensor(float)"."""
    name = str(dtype)
    return f"tensor({_RENAMED.get(name, name.replace('_', ''))})"


def dtype_of(element_type: ElementType) -> np.dtype[Any]:
    """From a NumPy type or ONNX's number. Those from bfloat16 on need `ml_dtypes`."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if not 1 <= element_type <= len(_NUMPY_NAMES):
        raise refusal(f"a buffer of ONNX type {element_type}", "feed it to run() as an array")
    name = _NUMPY_NAMES[element_type - 1]
    if element_type < NUMBERS["bfloat16"]:
        return np.dtype(name)
    extended: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    return extended
