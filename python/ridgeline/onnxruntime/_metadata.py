"""A model's inputs, outputs and description, as ONNX Runtime reports them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ridgeline import Session, TensorInfo
from ridgeline.onnxruntime._types import type_text

Dimension: TypeAlias = int | str | None

_NO_VERSION = 2**63 - 1
_KINDS = {
    "tensor": "{}",
    "sequence": "seq({})",
    "optional_tensor": "optional({})",
    "optional_sequence": "optional(seq({}))",
}


class NodeArg:
    """An input or output. A dimension is a size, its name in the file, or None."""

    def __init__(self, info: TensorInfo, shape: list[Dimension]) -> None:
        self.name = info.name
        self.type = _KINDS[info.kind].format(type_text(info.dtype))
        self._shape = [] if info.kind.endswith("sequence") else shape

    @property
    def shape(self) -> list[Dimension]:
        """A new list each time, as callers fill in its names. Empty if the rank is unknown."""
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name='{self.name}', type='{self.type}', shape={self._shape})"


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def model_metadata(session: Session) -> ModelMetadata:
    said = session.description
    return ModelMetadata(
        producer_name=said.producer,
        graph_name=said.graph_name,
        domain=said.domain,
        description=said.doc,
        graph_description=said.graph_doc,
        version=_NO_VERSION if said.version is None else said.version,
        custom_metadata_map=dict(session.metadata),
    )


def declared_shape(info: TensorInfo) -> list[Dimension]:
    """Without the names, such as "x[0]", that Ridgeline gives to unnamed dimensions."""
    shape = enumerate(info.shape or ())
    return [None if size == f"{info.name}[{axis}]" else size for axis, size in shape]


def input_args(infos: list[TensorInfo], fixed: Mapping[str, int]) -> list[NodeArg]:
    return [NodeArg(info, _with_sizes(declared_shape(info), fixed)) for info in infos]


def output_args(session: Session, fixed: Mapping[str, int]) -> list[NodeArg]:
    """The file's declarations, completed by what was inferred. Callers such as Optimum evaluate
    the names in them, so none of Ridgeline's own expressions may show."""
    names = {size for info in session.inputs for size in declared_shape(info)}
    inferred = {info.name: info for info in session.outputs}
    args = []
    for declared in session.declared_outputs:
        info = inferred[declared.name]
        found = [s if isinstance(s, int) or s in names else None for s in info.shape or ()]
        shape = found if declared.shape is None else declared_shape(declared)
        if len(shape) == len(found):
            shape = [
                new if old is None or isinstance(new, int) else old
                for old, new in zip(shape, _with_sizes(found, fixed), strict=True)
            ]
        args.append(NodeArg(info, _with_sizes(shape, fixed)))
    return args


def _with_sizes(shape: list[Dimension], sizes: Mapping[str, int]) -> list[Dimension]:
    return [sizes.get(size, size) if isinstance(size, str) else size for size in shape]
