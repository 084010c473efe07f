"""Times opening a session (reading, rewriting, planning and loading) as graphs grow tenfold."""

import statistics
from collections.abc import Callable, Iterator
from time import perf_counter

import numpy as np
import ridgeline as rl
from onnx import NodeProto, TensorProto, helper, numpy_helper

from bench import host

SIZES = (10_000, 100_000)
ROUNDS = 5
WIDTH = 16

# Each yields about `count` nodes that lead from `v0` to `y`.
Shape = Callable[[int], Iterator[NodeProto]]


def _node(op: str, inputs: list[str], output: str) -> NodeProto:
    return helper.make_node(op, inputs, [output])


def layers(count: int) -> Iterator[NodeProto]:
    for i in range(count // 5):
        yield _node("MatMul", [f"v{i}", "weight"], f"p{i}")
        yield _node("Add", [f"p{i}", "bias"], f"b{i}")
        yield _node("Relu", [f"b{i}"], f"r{i}")
        yield _node("Add", [f"r{i}", f"v{i}"], f"s{i}")
        yield _node("LayerNormalization", [f"s{i}", "bias", "bias"], f"v{i + 1}")
    yield _node("Identity", [f"v{count // 5}"], "y")


def chain(count: int) -> Iterator[NodeProto]:
    for i in range(count):
        yield _node("Add" if i % 2 else "Mul", [f"v{i}", "bias"], f"v{i + 1}")
    yield _node("Identity", [f"v{count}"], "y")


def fan(count: int) -> Iterator[NodeProto]:
    """The input has users all along, and every value lives to the end."""
    for i in range(count // 2):
        yield _node("Sub", ["v0", f"v{i}" if i else "bias"], f"d{i}")
        yield _node("Softmax", [f"d{i}"], f"v{i + 1}")
    yield helper.make_node("Concat", [f"v{i + 1}" for i in range(count // 2)], ["y"], axis=0)


def _model(shape: Shape, count: int) -> bytes:
    random = np.random.default_rng(0)
    constants = [
        numpy_helper.from_array(random.random(size, np.float32), name)
        for name, size in (("weight", (WIDTH, WIDTH)), ("bias", (WIDTH,)))
    ]
    source = helper.make_tensor_value_info("v0", TensorProto.FLOAT, ["rows", WIDTH])
    result = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph(list(shape(count)), shape.__name__, [source], [result], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])
    return bytes(model.SerializeToString())


def _seconds_to_open(model: bytes) -> float:
    start = perf_counter()
    with rl.Session(model):
        return perf_counter() - start


def main() -> None:
    print(f"{host.cpu_name()}. Medians of {ROUNDS} rounds.\n")
    print(f"| Graph | {SIZES[0]:,} nodes, s | {SIZES[1]:,} nodes, s | Ratio |\n|---|--:|--:|--:|")
    for shape in (layers, chain, fan):
        models = [_model(shape, count) for count in SIZES]
        rounds = [[_seconds_to_open(model) for model in models] for _ in range(ROUNDS)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {shape.__name__} | {small:.3f} | {large:.2f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
