"""Conversions between ONNX Runtime's type names and the types of NumPy, ONNX and PyTorch."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgeline.onnxruntime._metadata import NodeArg
from ridgeline.onnxruntime._session import InferenceSession
from ridgeline.onnxruntime._types import NUMBERS, dtype_of, type_text

_NAMES = {type_text(name): name for name in NUMBERS}


def _numpy_name(ort_type: str) -> str:
    if ort_type not in _NAMES:
        raise ValueError(f"{ort_type} is none of {', '.join(_NAMES)}")
    return _NAMES[ort_type]


def _torch_type(name: str) -> Any:
    found = getattr(importlib.import_module("torch"), name, None)
    if found is None:
        raise ValueError(f"PyTorch has no tensors of {name}")
    return found


def _type_among(args: list[NodeArg], name: str) -> str:
    for arg in args:
        if arg.name == name:
            return arg.type
    raise ValueError(f"'{name}' is none of {', '.join(repr(arg.name) for arg in args)}")


def _types_by_name(session: InferenceSession, convert: Callable[[str], Any]) -> dict[str, Any]:
    return {arg.name: convert(arg.type) for arg in session.get_inputs() + session.get_outputs()}


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return _type_among(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return _type_among(ort_session.get_outputs(), name)

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return NUMBERS[_numpy_name(ort_type)]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        scalar: type = dtype_of(NUMBERS[_numpy_name(ort_type)]).type
        return bool if scalar is np.bool_ else scalar

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return _torch_type(_numpy_name(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return _torch_type(np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> type:
        return TypeHelper.ort_type_to_numpy_type(type_text(str(torch_type).removeprefix("torch.")))

    @staticmethod
    def get_io_onnx_type_map(ort_session: InferenceSession) -> dict[str, int]:
        return _types_by_name(ort_session, TypeHelper.ort_type_to_onnx_type)

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, type]:
        return _types_by_name(ort_session, TypeHelper.ort_type_to_numpy_type)

    @staticmethod
    def get_io_torch_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return _types_by_name(ort_session, TypeHelper.ort_type_to_torch_type)
