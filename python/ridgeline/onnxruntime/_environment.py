"""ONNX Runtime's process-wide settings, which libraries call as a matter of course."""

import logging

from ridgeline import __version__
from ridgeline.onnxruntime._install import VERSION

_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL)


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ridgeline {__version__}, with the interface of ONNX Runtime {VERSION}"


def set_default_logger_severity(severity: int) -> None:
    """Sets the level of the logger "ridgeline": from 0, verbose, to 4, fatal."""
    if severity not in range(len(_LEVELS)):
        raise RuntimeError(f"the severity must be from 0 to 4, not {severity!r}")
    logging.getLogger("ridgeline").setLevel(_LEVELS[severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """No effect: Ridgeline has no verbose log."""


def disable_telemetry_events() -> None:
    """No effect: Ridgeline has no telemetry."""


def enable_telemetry_events() -> None:
    """No effect: Ridgeline has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None
) -> None:
    """No effect: Ridgeline loads what a device needs when a session asks for it."""
