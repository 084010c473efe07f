"""examples/provider, built as a user would build it: against the installed headers and library."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import ridgeline as rl
from compiled_models import attribute
from small_models import floats, proto

EXAMPLE = Path(__file__).parents[2] / "examples" / "provider"
BUILD = Path(rl._core.__file__).parents[2]


@pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="there is no build to install")
def test_a_model_split_between_the_example_and_cpu(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    for arguments in (
        ["--install", BUILD, "--prefix", prefix],
        ["-S", EXAMPLE, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True)

    w, c = floats(4, 4), floats(3, seed=1)
    source = proto(
        "g (float[n, 4] x) => (float[n, 4] y) {"
        " a = MatMul(x, w) b = com.example.Polynomial(a, c) y = Add(b, a) }",
        w=w,
        c=c,
    )
    source.opset_import.add(domain="com.example", version=1)
    paths = tmp_path / "model.onnx", tmp_path / "model_ctx.onnx"
    onnx.save(source, paths[0])
    printed = subprocess.check_output([build / "polynomial", *paths], text=True)
    lines = dict(line.split(": ") for line in printed.splitlines())

    a = np.array([-1, 0, 1, 2]) @ w
    expected = np.polynomial.polynomial.polyval(a, c) + a
    np.testing.assert_allclose(np.array(lines["compiled"].split(), float), expected, rtol=1e-4)
    assert lines["compiled"] == lines["source"]
    assert (lines["providers"], lines["contexts"]) == ("cpu example cpu", "3")

    onnx.checker.check_model(paths[1])
    nodes = onnx.load(paths[1]).graph.node
    assert [(attribute(n, "source").s, attribute(n, "main_context").i) for n in nodes] == [
        (b"ridgeline.cpu", 1),
        (b"ridgeline.example", 0),
        (b"ridgeline.cpu", 0),
    ]
    with pytest.raises(rl.UnsupportedError, match="had the provider 'example'"):
        rl.Session(paths[1])
