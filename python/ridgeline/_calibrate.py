"""Measuring this host."""

import json
import os
from collections.abc import Callable
from typing import Any

from ridgeline import _core


def calibrate(
    output: str | os.PathLike[str] | None = None,
    *,
    device: str = "cpu",
    seconds: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> dict[str, Any]:
    """Measures this host and writes a device file, with which reports give `predicted_seconds`.

    Returns what `ridgeline calibrate --json` prints. It changes no plan and no result.

    Args:
        output: Where the file goes. Default: the user's cache, where `device` finds it.
        device: "cpu", or "cpu-avx2" and the like.
        seconds: About how long to take. Default: 20.
        progress: Called now and then with the share that is done. If it raises, nothing is written.
    """
    result: dict[str, Any] = json.loads(_core.calibrate(output, device, seconds, progress))
    return result
