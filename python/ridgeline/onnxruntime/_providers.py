"""Execution providers: the one place that maps their names to Ridgeline's devices."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

Providers: TypeAlias = Sequence[str | tuple[str, dict[Any, Any]]] | None
ProviderOptions: TypeAlias = Sequence[dict[Any, Any]] | None

CPU = "CPUExecutionProvider"

# The providers that Ridgeline stands in for, best first, and the device of each.
_DEVICES: Mapping[str, str] = {CPU: "cpu"}

# Those that ONNX Runtime knows. Asking for one that is not available is no error.
_KNOWN = (
    *("Tensorrt", "CUDA", "MIGraphX", "OpenVINO", "Dnnl", "VitisAI", "QNN", "Nnapi", "VSINPU"),
    *("Js", "CoreML", "Dml", "Rknpu", "WebNN", "WebGpu", "Xnnpack", "CANN", "Azure", "CPU"),
)


def get_all_providers() -> list[str]:
    return [f"{name}ExecutionProvider" for name in _KNOWN]


def get_available_providers() -> list[str]:
    return list(_DEVICES)


def get_device() -> str:
    return "CPU" if list(_DEVICES) == [CPU] else "GPU"


def choose(providers: Providers, options: ProviderOptions) -> tuple[list[str], str]:
    """The available ones among `providers`, ending with the CPU's, and the first one's device."""
    names: list[str] = []
    for name in _names(providers, options):
        if name not in _DEVICES:
            warnings.warn(
                f"Specified provider '{name}' is not in available provider names. "
                f"Ridgeline has: {', '.join(_DEVICES)}",
                stacklevel=4,
            )
        if name in names:
            warnings.warn(f"Duplicate provider '{name}' is ignored", stacklevel=4)
        else:
            names.append(name)
    for name in names:
        if name not in get_all_providers():
            raise RuntimeError(f"there is no provider '{name}'; use {', '.join(_DEVICES)}")
    chosen = [name for name in dict.fromkeys([*names, CPU]) if name in _DEVICES]
    return chosen, _DEVICES[chosen[0]]


def _names(providers: Providers, options: ProviderOptions) -> list[str]:
    """The options are only checked: none of the CPU provider's can change a result."""
    if providers is None:
        return []
    if not isinstance(providers, Sequence):
        raise ValueError(f"providers must be a list, not {type(providers).__name__}")
    pairs: list[Any]
    if options is None:
        pairs = [(each, {}) if isinstance(each, str) else each for each in providers]
    elif isinstance(options, Sequence) and len(options) == len(providers):
        pairs = list(zip(providers, options, strict=True))
    else:
        raise ValueError("provider_options must be a list with one dict for each provider")
    names = []
    for pair in pairs:
        match pair:
            case tuple([str(name), dict()]):
                names.append(name)
            case _:
                raise ValueError(f"expected a provider's name and a dict of options, not {pair!r}")
    return names
