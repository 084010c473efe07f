"""Taking turns, and summarising one figure over the rounds."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self


def turn_order(engines: Sequence[str], round_index: int) -> list[str]:
    """Each round starts with the next engine, so that a drifting machine favours none."""
    first = round_index % len(engines)
    return [*engines[first:], *engines[:first]]


@dataclass(frozen=True)
class Summary:
    median: float
    spread: float  # Half the range of the rounds, as a fraction of the median.
    rounds: list[float]

    @classmethod
    def of(cls, rounds: Sequence[float]) -> Self:
        median = statistics.median(rounds)
        return cls(median, (max(rounds) - min(rounds)) / 2 / median, list(rounds))
