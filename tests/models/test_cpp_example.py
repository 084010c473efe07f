"""examples/embed.cpp gives ONNX Runtime's embedding."""

import shutil
import subprocess

import numpy as np
import onnxruntime as ort
import pytest

from bench import models


@pytest.mark.skipif(not shutil.which("embed"), reason="build/release/examples is not on PATH")
def test_minilm_through_the_public_headers():
    path = models.MINILM.path()
    printed = subprocess.check_output(["embed", path], text=True)

    ids = np.array([[101, 7592, 2088, 102]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = ort.InferenceSession(path).run(None, feed)[0][0].mean(axis=0)
    actual = np.array(printed.split(), float)
    assert np.linalg.norm(actual - mean / np.linalg.norm(mean)) < 1e-4
