"""The least time in which this machine could run a case."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.engines import Settings


@dataclass(frozen=True)
class Work:
    flops: float  # Those that Ridgeline's plan executes.
    compulsory_bytes: float  # The weights read, the inputs and the outputs.


@dataclass(frozen=True)
class Roofline:
    flops_per_second: float
    bytes_per_second: float

    def floor_seconds(self, work: Work) -> float:
        return max(
            work.flops / self.flops_per_second, work.compulsory_bytes / self.bytes_per_second
        )


@dataclass(frozen=True)
class Probe:
    """Measures the roofline with the threads and instruction set that the engines have."""

    settings: Settings

    def measure(self) -> Roofline:
        import ridgeline as rl

        peaks = rl.measure_roofline(device=self.settings.device, threads=self.settings.threads)
        return Roofline(peaks["fp32_flops_per_second"], peaks["bytes_per_second"])


def highest(samples: Sequence[Roofline]) -> Roofline:
    """Noise only ever lowers a peak, so the best sample is the truest, and the strictest."""
    return Roofline(
        max(sample.flops_per_second for sample in samples),
        max(sample.bytes_per_second for sample in samples),
    )
