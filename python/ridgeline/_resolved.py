"""A device's class, resolved for one model."""

import json
from dataclasses import InitVar, dataclass, field
from typing import TYPE_CHECKING, Any

from ridgeline import _core
from ridgeline._arguments import (
    Arrays,
    Dims,
    ExplainOptions,
    Model,
    Shapes,
    session_options,
    workload,
)

if TYPE_CHECKING:
    from typing import Unpack


@dataclass(frozen=True)
class Resolved:
    """What `resolve` returns. The attributes are the keys of a report's `resolved`.

    Attributes:
        device: Its name.
        chain: Its class, then that class's ancestors.
        planning: Those of `chain` that rules, routes and families come from.
        rules: The fusions that the planner may use.
        routes: The choices that kernels make in a run, from a shape.
        sources: The files of the kernels that the plan runs.
        availability: The kernels for the model's operators, with why any cannot be used.
        families: The kernel families, with their tuned points.
        roofline: The device's peaks, bandwidth and memory, and their origin.
        without_fp4: The nodes with FP4 activations that no FP4 kernel runs.
        exec: For each node, `{"verdict", "unit"}`, or None if its step reads no weight.
    """

    device: str
    chain: list[str]
    planning: list[str]
    rules: list[dict[str, Any]] = field(repr=False)
    routes: list[dict[str, Any]] = field(repr=False)
    sources: list[str] = field(repr=False)
    availability: list[dict[str, Any]] = field(repr=False)
    families: list[dict[str, Any]] = field(repr=False)
    roofline: dict[str, Any] = field(repr=False)
    without_fp4: list[str] = field(repr=False)
    exec: dict[str, dict[str, str] | None] = field(repr=False)
    native: InitVar[_core.Resolved]

    def __post_init__(self, native: _core.Resolved) -> None:
        # Not a field, so that `dataclasses.asdict` gives what the report shows.
        vars(self)["_original"] = native

    @property
    def _native(self) -> _core.Resolved:
        original: _core.Resolved = vars(self)["_original"]
        return original

    def roofline_of(self, node: str) -> dict[str, Any]:
        """Returns `roofline`, with the node's `unit` and that unit's `flops_per_second`."""
        roofline: dict[str, Any] = json.loads(self._native.roofline_of(node))
        return roofline

    def fp4_costing(self) -> str:
        """Returns one line on how the nodes with FP4 activations run."""
        return self._native.fp4_costing()


def resolve(
    model: Model,
    *,
    dims: Dims | None = None,
    shapes: Shapes | None = None,
    inputs: Arrays | None = None,
    **options: "Unpack[ExplainOptions]",
) -> Resolved:
    """Resolves a device, which need not be at hand, for a model. It takes what `explain` does."""
    native = _core.resolve(model, session_options(**options), workload(dims, shapes, inputs))
    return Resolved(**json.loads(native.json()), native=native)
