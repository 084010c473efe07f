"""The aarch64 build, under qemu, gives the bits of this machine's. Run by `make test-aarch64`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import ridgeline as rl
from sketch import Sketch

COMMAND = [
    *("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"),
    Path(__file__).resolve().parents[2] / "build/aarch64/ridgeline",
]


def encoder(g, width=96, heads=4):
    def linear(x, inputs=width, outputs=width):
        return g.Add(g.MatMul(x, g.random(inputs, outputs) / inputs**0.5), g.random(outputs))

    def split(x, order):
        return g.Transpose(g.Reshape(linear(x), [0, 0, heads, -1]), perm=order)

    def normalized(x, residual):
        return g.LayerNormalization(g.Add(x, residual), g.random(width), g.random(width))

    mask = np.zeros((2, 1, 1, 37), np.float32)
    mask[1, ..., 20:] = -10000
    mask = g.input(mask)
    x = g.Gather(g.random(50, width), g.input(g.rng.integers(0, 50, (2, 37))))
    for _ in range(2):
        scores = g.MatMul(split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1]))
        mixed = g.MatMul(g.Softmax(g.Add(g.Mul(scores, 0.2), mask)), split(x, [0, 2, 1, 3]))
        x = normalized(linear(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1])), x)
        x = normalized(linear(g.Gelu(linear(x, outputs=4 * width)), inputs=4 * width), x)
    return [x, g.Tanh(linear(g.ReduceMean(x, [1])))], {"attention", "gemm"}


def cnn(g):
    def conv(x, inputs, outputs, size, **attributes):
        filters = g.random(outputs, inputs, size, size) / (size * inputs**0.5)
        return g.Conv(x, filters, g.random(outputs), pads=[size // 2] * 4, **attributes)

    x = g.Relu(conv(g.input(g.random(2, 3, 45, 45)), 3, 32, 7, strides=[2, 2]))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(conv(x, 32, 32, 3), x))
    x = g.Clip(conv(conv(x, 32, 72, 1), 1, 72, 3, group=72), 0.0, 6.0)
    features = g.Mul(x, g.Sigmoid(x))
    logits = g.Gemm(g.Flatten(g.GlobalAveragePool(features)), g.random(72, 10))
    return [features, g.Softmax(logits)], {"conv", "winograd", "depthwise", "pool"}


@pytest.mark.parametrize("network", [encoder, cnn])
def test_neon_gives_the_same_bits(network, tmp_path):
    graph = Sketch()
    outputs, kernels = network(graph)
    model = tmp_path / "model.onnx"
    model.write_bytes(graph.model(*outputs))
    arguments = [model, "--output-dir", tmp_path / "out"]
    for name, array in graph.feed.items():
        np.save(tmp_path / name, array)
        arguments += ["--input", f"{name}={tmp_path / name}.npy"]

    report = json.loads(subprocess.check_output([*COMMAND, "explain", model, "--json"]))
    used = {step["kernel"].partition("/")[0] for step in report["steps"]}
    assert all(kernel.endswith(".neon") for kernel in used)
    assert all(any(name in kernel for kernel in used) for name in kernels)

    subprocess.run([*COMMAND, "run", *arguments], check=True)
    for name, expected in rl.Session(model).run(graph.feed).items():
        assert np.isfinite(expected).all() and np.ptp(expected) > 0
        assert np.load(tmp_path / "out" / f"{name}.npy").tobytes() == expected.tobytes()
