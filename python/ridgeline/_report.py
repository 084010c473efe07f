"""Reports: plain dicts and lists that can also show themselves to people."""

import json
import os
from abc import ABC, abstractmethod
from typing import Any

from ridgeline import _core


class _Views(ABC):
    @abstractmethod
    def _originals(self) -> list[_core.Report]: ...

    def to_text(self, all_steps: bool = False) -> str:
        """Returns what `ridgeline explain` prints: one screen, or a row for every step."""
        return _core.to_text(self._originals(), bool(all_steps))

    def to_html(self) -> str:
        """Returns one page that needs no other file and no network."""
        return _core.to_html(self._originals())

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Writes that page, whole or not at all. It replaces only a page or an empty file."""
        _core.save_html(self._originals(), path)


class Report(dict[str, Any], _Views):
    """What `ridgeline explain --json` prints.

    The text and the page show the report as it was made, whatever is done to the dict since.
    A copy or a pickle of it is a plain dict.
    """

    def __init__(self, original: _core.Report) -> None:
        super().__init__(json.loads(original.to_json()))
        self._original = original

    def _originals(self) -> list[_core.Report]:
        return [self._original]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Comparison(list[Report], _Views):
    """A list of reports on one model, which its text and its page show side by side.

    rl.Comparison(rl.explain("config.json", device=name) for name in ("l4", "h100-sxm"))
    """

    def _originals(self) -> list[_core.Report]:
        if not all(isinstance(report, Report) for report in self):
            raise _core.InputError("only reports as explain() returns them can be compared")
        return [report._original for report in self]
