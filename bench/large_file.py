"""Times `ridgeline explain` on a 2 GB ONNX file with its weights inline, and notes its memory."""

import argparse
import math
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from bench import host

LAYERS = 41
WIDTH = 1024
ROUNDS = 5


def field_start(number: int, size: int) -> bytes:
    """The start of a protobuf field of `size` bytes."""
    start = bytearray([number << 3 | 2])
    while size > 127:
        start.append(size & 127 | 128)
        size >>= 7
    return bytes([*start, size])


def _encoder() -> tuple[list[NodeProto], dict[str, tuple[int, ...]]]:
    nodes: list[NodeProto] = []
    weights: dict[str, tuple[int, ...]] = {}

    def node(op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(*shape: int) -> str:
        name = f"w{len(weights)}"
        weights[name] = shape
        return name

    def linear(x: str, inputs: int = WIDTH, outputs: int = WIDTH) -> str:
        product = node("MatMul", x, node("Transpose", weight(outputs, inputs)))
        return node("Add", product, weight(outputs))

    x = "x"
    for _ in range(LAYERS):
        scores = node("MatMul", linear(x), node("Transpose", linear(x), perm=[0, 2, 1]))
        attended = linear(node("MatMul", node("Softmax", scores), linear(x)))
        x = node("LayerNormalization", node("Add", x, attended), weight(WIDTH))
        x = node("Add", x, linear(node("Gelu", linear(x, outputs=4 * WIDTH)), inputs=4 * WIDTH))
    return nodes, weights


def write_model(path: Path) -> None:
    """Writes a weight at a time, so that this process stays small too."""
    nodes, weights = _encoder()
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "sequence", WIDTH])
    result = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    graph = helper.make_graph(nodes, "encoder", [source], [result]).SerializeToString()
    tensors = []
    for name, shape in weights.items():
        size = 4 * math.prod(shape)
        head = TensorProto(name=name, dims=shape, data_type=TensorProto.FLOAT).SerializeToString()
        head += field_start(9, size)
        tensors.append((field_start(5, len(head) + size) + head, size))
    model = ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 20)])
    values = np.random.default_rng(0).random(4 * WIDTH * WIDTH + len(tensors), np.float32)
    with path.open("wb") as file:
        file.write(model.SerializeToString())
        file.write(
            field_start(7, len(graph) + sum(len(head) + size for head, size in tensors)) + graph
        )
        for i, (head, size) in enumerate(tensors):
            file.write(head)
            file.write(values[i : i + size // 4].data)


def _seconds_and_bytes(command: list[str]) -> tuple[float, int]:
    start = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="ridgeline", help="the command line to time")
    program = parser.parse_args().program
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        write_model(path)
        print(f"{host.cpu_name()}, {path.stat().st_size / 1e9:.2f} GB. Medians of {ROUNDS} runs.")
        print("A child starts with this process's peak memory, so that figure errs high.\n")
        print("| Device | Seconds | Peak MB |\n|---|--:|--:|")
        for device in ("cpu", "h100-sxm"):
            command = [program, "explain", str(path), "--device", device]
            runs = [_seconds_and_bytes(command) for _ in range(ROUNDS)]
            seconds, peak = map(statistics.median, zip(*runs, strict=True))
            print(f"| {device} | {seconds:.2f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    main()
