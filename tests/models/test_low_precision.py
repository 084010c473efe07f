"""Real models in bf16, and converted to fp16 by ONNX Runtime's tool."""

import shutil
import subprocess

import numpy as np
import onnx
import pytest
import ridgeline as rl
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench import accuracy, bf16, models


@pytest.fixture(scope="module")
def minilm():
    feed = models.MINILM.feed(3, 48, lengths=[48, 5, 17])
    return feed, rl.Session(models.MINILM.path()).run(feed)


def test_minilm_keeps_its_embeddings_in_bf16(minilm):
    feed, exact = minilm
    session = rl.Session(models.MINILM.path(), precision="bf16")
    outputs = session.run(feed)
    assert bf16.LEAST_COSINE <= bf16.least_cosine(outputs, exact, feed) < 1 - 1e-8

    alone = session.run({name: array[2:, :17].copy() for name, array in feed.items()})
    name = models.MINILM.output
    np.testing.assert_array_equal(alone[name][0], outputs[name][2, :17])


@pytest.mark.skipif(
    not shutil.which("ridgeline_emulated"), reason="build/release/tests is not on PATH"
)
def test_minilm_has_the_same_bits_on_an_emulated_bf16_unit(minilm, tmp_path):
    feed, exact = minilm
    path, name = models.MINILM.path(), models.MINILM.output
    options = [path, "--device", "cpu-avx2", "--precision", "bf16"]
    for key, array in feed.items():
        np.save(tmp_path / f"{key}.npy", array)
        options += ["--input", f"{key}={tmp_path / key}.npy"]
    plan = subprocess.check_output(["ridgeline_emulated", "explain", *options, "--json"], text=True)
    assert "cpu.attention.avx512_bf16" in plan
    assert '"widened"' not in plan
    subprocess.run(["ridgeline_emulated", "run", *options, "--output-dir", tmp_path], check=True)

    emulated = {name: np.load(tmp_path / f"{name}.npy")}
    assert bf16.least_cosine(emulated, exact, feed) >= bf16.LEAST_COSINE
    np.testing.assert_array_equal(
        emulated[name], rl.Session(path, precision="bf16").run(feed)[name]
    )


@pytest.mark.parametrize(
    ("model", "sizes"),
    [(models.MINILM, (2, 24)), (models.DISTILGPT2, (1, 24)), (models.RESNET, (1,))],
    ids=lambda each: getattr(each, "name", ""),
)
def test_an_fp16_file_runs_on_tuned_kernels(model, sizes):
    source = onnx.load(model.path())
    converted = convert_float_to_float16(source, keep_io_types=True, disable_shape_infer=True)
    session = rl.Session(converted.SerializeToString())
    feed = model.feed(*sizes)
    exact = rl.Session(model.path()).run(feed)
    assert accuracy.relative_error("Ridgeline", session.run(feed), exact) < 1e-2
    assert {step["provider"] for step in session.explain(inputs=feed)["steps"]} == {"cpu"}
