"""The copies of compiled models on one node's disk, which its actors map.

Ray ends actors without notice, so none can be relied on to clean up. Instead a process holds a
shared lock on the copy that it uses, which the system releases however it ends, and whoever writes
a new copy first removes those that nobody holds.
"""

import contextlib
import fcntl
import os
import shutil
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ridgeline import ResourceError


class HeldCopy:
    """The folder `root/name`, which is whole and stays for as long as this object lives.

    `fetch` gives the bytes of each of its files, and is called only if they are not there yet.
    """

    def __init__(
        self, root: Path, name: str, fetch: Callable[[], Mapping[str, NDArray[Any]]]
    ) -> None:
        self.folder = root / name
        try:
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            turn = _locked(root, fcntl.LOCK_EX)
            try:
                if not self.folder.exists():
                    _remove_unused(root)
                    _write(self.folder, fetch())
                weakref.finalize(self, os.close, _locked(self.folder, fcntl.LOCK_SH))
            finally:
                os.close(turn)
        except OSError as error:
            raise ResourceError(
                f"cannot keep the compiled model in '{root}': {error.strerror or error}; "
                "make room there, or give SharedModel another folder"
            ) from error


def _locked(folder: Path, operation: int) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, operation)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove_unused(root: Path) -> None:
    for folder in root.iterdir():
        with contextlib.suppress(BlockingIOError, NotADirectoryError):
            os.close(_locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
            # Renamed first, so that what an interruption leaves is never taken for a whole copy.
            shutil.rmtree(folder.rename(folder.with_suffix(".unused")))


def _write(folder: Path, files: Mapping[str, NDArray[Any]]) -> None:
    partial = folder.with_suffix(".partial")
    partial.mkdir()
    for name, content in files.items():
        (partial / name).write_bytes(content.data)
    partial.rename(folder)
