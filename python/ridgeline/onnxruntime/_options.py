"""`SessionOptions` and `RunOptions`: the settings as callers write them."""

import enum
import numbers
import operator
from typing import Any

from ridgeline import CancelToken
from ridgeline.onnxruntime._errors import refusal


class _Choice(enum.IntEnum):
    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class GraphOptimizationLevel(_Choice):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(_Choice):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(_Choice):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Settings:
    """Takes only the attributes that its class has a default for, and values of their types."""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(type(self), name):
            value = _converted(name, value, type(getattr(self, name)))
        elif not name.startswith("_") and type(self) in (SessionOptions, RunOptions):
            raise AttributeError(f"{type(self).__name__} has no option '{name}'")
        super().__setattr__(name, value)

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[_converted("a key", key, str)] = _converted(key, value, str)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} has no entry '{key}'; add it first")
        return self._entries[key]


def _converted(name: str, value: Any, kind: type) -> Any:
    if kind is bool and not isinstance(value, str):
        return bool(value)
    if kind is int and isinstance(value, numbers.Integral):
        return operator.index(value)
    if isinstance(value, kind):
        return value
    raise TypeError(f"{name} must be of type {kind.__name__}, not {value!r}")


class SessionOptions(_Settings):
    """How a session is opened.

    `intra_op_num_threads`, `use_deterministic_compute`, `enable_profiling` and some of the config
    entries take effect, and `optimized_model_filepath` is refused. The rest tune parts of ONNX
    Runtime that Ridgeline does not have.
    """

    intra_op_num_threads: int = 0
    use_deterministic_compute: bool = False
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""

    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_per_session_threads: bool = True

    def __init__(self) -> None:
        super().__init__()
        self._fixed_dims: dict[str, int] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """The session then reports and demands this size. Its plan is no faster for it."""
        self._fixed_dims[name] = _converted(name, size, int)

    def has_providers(self) -> bool:
        return False

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        raise refusal("fixing a dimension by its denotation", "fix it by its name")

    def add_initializer(self, name: str, value: object) -> None:
        raise refusal(f"replacing the initializer '{name}'", "save it in the model, or feed it")

    def add_external_initializers(self, names: object, values: object) -> None:
        raise refusal("replacing initializers", "save them in the model, or feed them")

    def add_external_initializers_from_files_in_memory(self, *files: object) -> None:
        raise refusal("external data in memory", "save it beside the model, and open that by path")

    def register_custom_ops_library(self, path: str) -> None:
        raise refusal(f"the operator library '{path}'", "export the model without its operators")


class RunOptions(_Settings):
    """How a run goes. `terminate` takes effect; the rest cannot change a result."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    def __init__(self) -> None:
        super().__init__()
        self._cancel = CancelToken()

    @property
    def terminate(self) -> bool:
        """Set from any thread, it stops the runs that have these options, until it is cleared."""
        return self._cancel.cancelled

    @terminate.setter
    def terminate(self, stop: bool) -> None:
        if stop:
            self._cancel.cancel()
        elif self._cancel.cancelled:
            self._cancel = CancelToken()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add_entry(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_active_adapter(self, adapter: object) -> None:
        raise refusal("a LoRA adapter", "merge it into the model, or feed its parameters")
