"""Unmodified libraries give the same results after `install()`, and Ridgeline computes them."""

import functools
import os
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import ridgeline

from bench.libraries import work_apart
from bench.library_workloads import LINES, WORKLOADS

# Texts, labels, boxes and spans must be equal. These are unit vectors and probabilities.
APPROXIMATE = {"embeddings": 1e-5, "scores": 1e-4, "chances": 1e-4}


@functools.cache
def on_onnxruntime(library):
    outcome = work_apart(library, "onnxruntime")
    assert outcome["onnxruntime_loaded"] and outcome["ridgeline_runs"] == 0
    return outcome["results"]


def assert_same_on_ridgeline(library, **how):
    outcome = work_apart(library, "ridgeline", **how)
    assert outcome["ridgeline_runs"] > 0 and not outcome["onnxruntime_loaded"]
    expected = on_onnxruntime(library)
    assert outcome["results"].keys() == expected.keys()
    for name, result in outcome["results"].items():
        if name in APPROXIMATE:
            np.testing.assert_allclose(result, expected[name], rtol=0, atol=APPROXIMATE[name])
        else:
            assert result == expected[name]


@pytest.mark.parametrize("library", WORKLOADS)
def test_same_results(library):
    assert_same_on_ridgeline(library)


@pytest.mark.parametrize("library", ["fastembed", "sentence-transformers"])
def test_same_results_without_the_real_package(library, tmp_path, monkeypatch):
    """These two look for its submodules and its distribution."""
    on_onnxruntime(library)
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith("onnxruntime"):
            (tmp_path / entry.name).symlink_to(entry)
    folders = (tmp_path, Path(ridgeline.__file__).parents[1])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
    assert_same_on_ridgeline(library, python=[sys.executable, "-S"])


def test_the_workloads_find_what_is_there():
    """Or the engines could agree on nothing."""
    assert on_onnxruntime("rapidocr")["texts"] == LINES
    assert len(on_onnxruntime("silero-vad")["spans"]) == len(LINES)
    assert on_onnxruntime("magika")["labels"][-4:] == ["jsonl", "csv", "html", "python"]
    assert np.shape(on_onnxruntime("fastembed")["embeddings"]) == (64, 384)
