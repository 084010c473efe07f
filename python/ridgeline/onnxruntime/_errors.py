"""ONNX Runtime's exception classes, and which of them stands for each of Ridgeline's errors.

Ridgeline sorts errors by whose fault they are, and ONNX Runtime by where it met them, so the
message has to tell some apart. The differential test holds each rule to the real package.
"""

import re
from collections.abc import Sequence
from typing import TypeAlias

from ridgeline import Error, InputError, ModelError, ResourceError, UnsupportedError


class Fail(Exception): ...


class InvalidArgument(Exception): ...


class NoSuchFile(Exception): ...


class InvalidProtobuf(Exception): ...


class InvalidGraph(Exception): ...


class NotImplemented(Exception): ...


class RuntimeException(Exception): ...


# Never raised here, but callers name them in `except` clauses.


class DeviceReset(Exception): ...


class EngineError(Exception): ...


class EPFail(Exception): ...


class ModelLoadCanceled(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


_STATUS: dict[type[Exception], str] = {
    Fail: "1 : FAIL",
    InvalidArgument: "2 : INVALID_ARGUMENT",
    NoSuchFile: "3 : NO_SUCHFILE",
    RuntimeException: "6 : RUNTIME_EXCEPTION",
    InvalidProtobuf: "7 : INVALID_PROTOBUF",
    NotImplemented: "9 : NOT_IMPLEMENTED",
    InvalidGraph: "10 : INVALID_GRAPH",
}
RAISED = tuple(_STATUS)

# Ridgeline's class, a pattern in its message, and the class to raise. The first match counts, and
# without one it is Fail.
Rules: TypeAlias = Sequence[tuple[type[Error], str, type[Exception]]]

OPENING: Rules = (
    (ModelError, r"^cannot load the model '.*': there is no such file", NoSuchFile),
    (ModelError, r": it is empty;|which no input, initializer or node defines", InvalidArgument),
    (ModelError, r": it (looks like|is a directory)|(truncated|damaged) or not", InvalidProtobuf),
    (UnsupportedError, r"unsupported operators", InvalidGraph),
    (UnsupportedError, r"it uses opset", Fail),
    (UnsupportedError, r"", NotImplemented),
    (InputError, r"", InvalidArgument),
    (ResourceError, r"", RuntimeException),
)

RUNNING: Rules = (
    (InputError, r"is out of range", InvalidArgument),
    (InputError, r"\bnode '", Fail),
    (InputError, r"", InvalidArgument),
    (UnsupportedError, r"", NotImplemented),
    (ResourceError, r"", RuntimeException),
)


def failure(kind: type[Exception], message: str) -> Exception:
    """With the status that ONNX Runtime's messages start with, which some callers look for."""
    return kind(f"[ONNXRuntimeError] : {_STATUS[kind]} : Ridgeline: {message}")


def refusal(what: str, remedy: str) -> Exception:
    return failure(NotImplemented, f"{what} is not supported; {remedy}")


def translated(error: Error, rules: Rules) -> Exception:
    message = str(error)
    for cause, pattern, kind in rules:
        if isinstance(error, cause) and re.search(pattern, message):
            return failure(kind, message)
    return failure(Fail, message)
