"""The trace that `enable_profiling` asks for: one event for each run, in Chrome's format."""

import json
import os
import threading
import time
from pathlib import Path
from typing import Any


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns % 10**9}.json"
        self._events: list[dict[str, Any]] = []

    def record(self, name: str, start_ns: int) -> None:
        """An event that ends now."""
        self._events.append(
            {
                "cat": "Session",
                "name": name,
                "ph": "X",
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "ts": (start_ns - self.start_ns) // 1000,
                "dur": (time.time_ns() - start_ns) // 1000,
                "args": {},
            }
        )

    def save(self) -> str:
        Path(self._path).write_text(json.dumps(self._events), encoding="utf-8")
        return self._path
