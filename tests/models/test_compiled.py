"""Every model of the suite, compiled both ways and moved, is its source over again."""

import shutil

import onnx
import pytest
import ridgeline as rl

from bench import models


@pytest.mark.parametrize(
    ("model", "exporter"),
    [
        pytest.param(model, exporter, id=f"{model.name}-{exporter}")
        for model in models.MODELS.values()
        for exporter in model.exporters
    ],
)
def test_same_bits_and_plan(model, exporter, tmp_path):
    is_text = isinstance(model, models.TextModel)
    feeds = [
        model.feed(*sizes) for sizes in ([(1, 1), (1, 16), (3, 21)] if is_text else [(1,), (2,)])
    ]
    with rl.Session(model.path(exporter)) as source:
        expected = [source.run(feed)[model.output].tobytes() for feed in feeds]
        plan_id = source.explain()["plan_id"]

    for embed in False, True:
        (tmp_path / "built").mkdir()
        rl.compile(model.path(exporter), tmp_path / "built" / "model_ctx.onnx", embed=embed)
        path = shutil.move(tmp_path / "built", tmp_path / "moved") / "model_ctx.onnx"
        onnx.checker.check_model(path)
        with rl.Session(path, replan=False) as session:
            assert [session.run(feed)[model.output].tobytes() for feed in feeds] == expected
            assert session.explain()["plan_id"] == plan_id
        shutil.rmtree(path.parent)

    # The weights are recovered from another instruction set's packing, and packed again.
    rl.compile(model.path(exporter), tmp_path / "other.onnx", device="cpu-baseline")
    with rl.Session(tmp_path / "other.onnx") as session:
        assert "compiled for baseline" in session.replanned
        assert session.run(feeds[0])[model.output].tobytes() == expected[0]
    shutil.rmtree(tmp_path)
