"""Times the refusal of input past each limit, in 1 GB of address space: `python -m bench.limits`.

Each case is one run of the command line, so its time includes starting the process.
"""

import argparse
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import onnx.parser
from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, helper

from bench import host
from bench.large_file import field_start

ADDRESS_SPACE = 10**9
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
CONFIG = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "vocab_size": 100,
}


@dataclass(frozen=True)
class Case:
    write: Callable[[], bytes]
    message: str  # A part of the refusal.
    file: str = "model.onnx"
    command: str = "run {file} --input x=x.npy --output-dir out"


def _field(number: int, content: bytes) -> bytes:
    return field_start(number, len(content)) + content


def _text(graph: str) -> bytes:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')
    return bytes(model.SerializeToString())


def _model(nodes: Sequence[NodeProto], functions: Sequence[FunctionProto] = ()) -> bytes:
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n"])
    graph = helper.make_graph(nodes, "g", [x], [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, opset_imports=OPSETS, functions=functions, ir_version=10)
    return bytes(model.SerializeToString())


def _chain(operators: Sequence[str], domain: str = "", name: str = "") -> list[NodeProto]:
    values = ["x", *(f"v{i}" for i in range(len(operators) - 1)), "y"]
    return [
        helper.make_node(operator, [a], [b], name and f"{name}{b}", domain=domain)
        for operator, (a, b) in zip(operators, pairwise(values), strict=True)
    ]


def _functions(depth: int, calls: int, name: str = "") -> bytes:
    """Each function calls the next so many times."""
    bodies = [_chain([f"F{level + 1}"] * calls, "local", name) for level in range(depth)]
    functions = [
        helper.make_function("local", f"F{level}", ["x"], ["y"], body, OPSETS)
        for level, body in enumerate([*bodies, _chain(["Abs"])])
    ]
    return _model(_chain(["F0"], "local"), functions)


def _with_graph(graph: bytes) -> bytes:
    return bytes(ModelProto(ir_version=10, opset_import=OPSETS).SerializeToString()) + _field(
        7, graph
    )


def _many_nodes() -> bytes:
    return _with_graph(GraphProto(node=_chain(["Abs"])).SerializeToString() * 5_000_000)


def _nested_subgraphs() -> bytes:
    """As bytes, since protobuf's own library stops at 100 levels."""
    graph = b""
    for _ in range(2000):
        attribute = _field(1, b"then_branch") + _field(6, graph)
        graph = _field(1, _field(4, b"If") + _field(5, attribute))
    return _with_graph(graph)


def _growing_size() -> bytes:
    """Each round's size is an expression of twice the length."""
    rounds = " ".join(
        f"a{i} = Slice(v{i}, start, end, start, two) b{i} = Slice(v{i}, start, end, start, three)"
        f" v{i + 1} = Concat<axis = 0>(a{i}, b{i})"
        for i in range(60)
    )
    lists = {"start": 0, "end": 2**63 - 1, "two": 2, "three": 3}
    constants = ", ".join(f"int64[1] {name} = {{{value}}}" for name, value in lists.items())
    return _text(f"(float[n] x) => (float[?] v60) <{constants}> {{ v0 = Abs(x) {rounds} }}")


def _filled(shape: Sequence[int], then: str = "y = Add(f, x)") -> bytes:
    sizes = ", ".join(map(str, shape))
    return _text(
        f"(float[n] x) => (float[?] y) <int64[{len(shape)}] s = {{{sizes}}}>"
        f" {{ f = ConstantOfShape(s) {then} }}"
    )


def _matching(pattern: str) -> bytes:
    text = helper.make_node("Constant", [], ["text"], value_strings=["a"])
    return _model([text, helper.make_node("RegexFullMatch", ["text"], ["y"], pattern=pattern)])


def _npy(header: str) -> bytes:
    return b"\x93NUMPY\x02\x00" + len(header).to_bytes(4, "little") + header.encode()


def _npy_of(shape: Sequence[int]) -> bytes:
    return _npy(str({"descr": "<f4", "fortran_order": False, "shape": tuple(shape)}))


def _config(**fields: Any) -> bytes:
    return json.dumps(CONFIG | fields).encode()


AS_INPUT = {"file": "bad.npy", "command": "run abs.onnx --input x={file} --output-dir out"}
AS_CONFIG = {"file": "config.json", "command": "explain {file}"}
AS_DEVICE = {"file": "device.toml", "command": "explain abs.onnx --device {file}"}

CASES = {
    "nodes": Case(_many_nodes, "limit of 1000000 nodes"),
    "nodes from functions": Case(lambda: _functions(60, 2), "limit of 1000000 nodes"),
    "names from functions": Case(lambda: _functions(18, 2, "n" * 40), "limit of 536870912 bytes"),
    "nested functions": Case(lambda: _functions(2000, 1), "limit of 64"),
    "nested subgraphs": Case(_nested_subgraphs, "limit of 64"),
    "segments": Case(lambda: _model(_chain(["Unique", "Neg"] * 20_000)), "too many segments"),
    "rank": Case(lambda: _filled([1] * 33), "limit of 32"),
    "elements": Case(lambda: _filled([2**24, 2**24, 2]), "limit of 2^48"),
    "a size that overflows": Case(lambda: _filled([2**62, 2**62, 1]), "limit of 2^48"),
    "a symbolic size": Case(_growing_size, "10000 terms"),
    "a tensor past all memory": Case(lambda: _filled([2**40, 1]), "cannot allocate"),
    "a tensor past the address space": Case(lambda: _filled([2**29, 1]), "cannot allocate"),
    "folding": Case(
        lambda: _filled([2**36], "t = ArgMax(f) y = Expand(x, t)"), "too much work to compute"
    ),
    "a regular expression": Case(lambda: _matching("((a{1000}){1000}){1000}"), "100000"),
    "its nesting": Case(lambda: _matching("(" * 10**5), "200"),
    ".npy header": Case(lambda: _npy(" " * 2**21), "header", **AS_INPUT),
    ".npy rank": Case(lambda: _npy_of([1] * 33), "limit of 32", **AS_INPUT),
    ".npy elements": Case(lambda: _npy_of([2**40, 2**40]), "limit of 2^48", **AS_INPUT),
    "config bytes": Case(lambda: b"{" + b" " * 2**25 + b"}", "32 MiB", **AS_CONFIG),
    "config values": Case(lambda: _config(a=[0] * 2**20), "1000000 values", **AS_CONFIG),
    "config nesting": Case(lambda: b'{"a":' + b"[" * 10**6, "64 deep", **AS_CONFIG),
    "config layers": Case(lambda: _config(num_hidden_layers=10**9), "1024", **AS_CONFIG),
    "device bytes": Case(lambda: b"#" * 2**20, "may have 262144", **AS_DEVICE),
    "device nesting": Case(lambda: b"a = " + b"[" * 10**5, "nest", **AS_DEVICE),
    "device dots": Case(lambda: b"a." * 10**5 + b"a = 1", "256 dots", **AS_DEVICE),
    "threads": Case(lambda: b"", "1024", command="bench abs.onnx --threads 100000"),
}


def _cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))


def refusal(case: Case, folder: Path, program: str = "ridgeline") -> tuple[str, float]:
    """What the command line says, and how many seconds it takes."""
    (folder / case.file).write_bytes(case.write())
    (folder / "abs.onnx").write_bytes(_model(_chain(["Abs"])))
    np.save(folder / "x.npy", np.ones(1, np.float32))
    command = [program, *case.command.format(file=case.file).split()]
    start = perf_counter()
    result = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, check=False, preexec_fn=_cap
    )
    seconds = perf_counter() - start
    if result.returncode not in (1, 2) or case.message not in result.stderr:
        raise RuntimeError(f"status {result.returncode}, and not {case.message!r}: {result.stderr}")
    return result.stderr, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="ridgeline", help="the command line to time")
    program = parser.parse_args().program
    print(f"{host.cpu_name()}\n\n| Past the limit of | Seconds |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            print(f"| {name} | {refusal(case, Path(folder), program)[1]:.3f} |")


if __name__ == "__main__":
    main()
