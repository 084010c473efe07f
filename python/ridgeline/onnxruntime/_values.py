"""`OrtValue`, which here is a NumPy array, a list of them, or nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgeline.onnxruntime._types import NUMBERS, Array, ElementType, dtype_of, type_text

_OTHER_DEVICES = ("cann", "cuda", "dml", "gpu", "npu", "webgpu")


def require_host(device_type: str) -> None:
    if device_type in _OTHER_DEVICES:
        raise RuntimeError(f"Ridgeline takes no values in '{device_type}' memory; use 'cpu'")
    if device_type != "cpu":
        raise Exception(f"there is no device type '{device_type}'; use 'cpu'")


class OrtValue:
    """A value that shares its memory with the array that it was made from."""

    def __init__(self, content: Array | list[Array] | None) -> None:
        self._content = content

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        require_host(device_type)
        if not isinstance(numpy_obj, np.ndarray) or numpy_obj.dtype.kind in "OSU":
            raise RuntimeError("an OrtValue is made from a NumPy array of numbers or bools")
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: Array, /, onnx_element_type: int
    ) -> "OrtValue":
        """Takes the bits of `data` for elements of another type of the same width."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise RuntimeError(f"{data.dtype} cannot hold {dtype}; use a type of the same width")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, dtype_of(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def _get_c_value(self) -> Array | list[Array] | None:
        return self._content

    def numpy(self) -> Array:
        if not isinstance(self._content, np.ndarray):
            raise RuntimeError("this OrtValue holds no tensor; get it from run() instead")
        return self._content

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        if isinstance(self._content, list) and self._content:
            return f"seq({type_text(self._content[0].dtype)})"
        return type_text(self.numpy().dtype)

    def element_type(self) -> int:
        return NUMBERS[self.numpy().dtype.name]

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list)

    def update_inplace(self, data: "Array | OrtValue") -> None:
        source, target = data.numpy() if isinstance(data, OrtValue) else data, self.numpy()
        if not isinstance(source, np.ndarray):
            raise TypeError(f"expected an array or an OrtValue, not {type(data).__name__}")
        if source.size != target.size or source.dtype != target.dtype:
            raise RuntimeError(f"the value holds {describe(target)}, not {describe(source)}")
        target[...] = source.reshape(target.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **arguments: Any) -> Any:
        return self.numpy().__dlpack__(**arguments)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def describe(array: Array) -> str:
    return f"{array.dtype}{list(array.shape)}"
