"""A compiled model is its source over again, from the payload alone."""

import logging
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import ridgeline as rl
from compiled_models import NETWORK, assert_same, attribute, network_feed
from onnx import helper
from small_models import DENSE, RESHAPE, SUM, floats, model, proto

CPUS = {d["name"]: d for d in rl.devices() if d["name"].startswith("cpu-")}
FIXTURE = Path(__file__).parents[1] / "data" / "format1" / "network.onnx"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model_ctx.onnx"


def wide(seed):
    graph = "g (float[n, 40] x) => (float[n, 40] y) { p = MatMul(x, w) y = Tanh(p) }"
    return proto(graph, w=floats(40, 40, seed=seed) / 6)


def compiled_proto(source, path):
    rl.compile(source.SerializeToString(), path, embed=True)
    return onnx.load(path)


@pytest.mark.parametrize("embed", [False, True])
@pytest.mark.parametrize("mmap", [False, True])
def test_same_bits_and_plan_after_a_move(tmp_path, embed, mmap, caplog):
    (tmp_path / "a").mkdir()
    result = rl.compile(NETWORK, tmp_path / "a" / "m.onnx", embed=embed)
    assert set((tmp_path / "a").iterdir()) == {result.model, result.payload} - {None}
    assert result.bytes == sum(file.stat().st_size for file in (tmp_path / "a").iterdir())
    moved = shutil.move(tmp_path / "a", tmp_path / "b") / "m.onnx"
    onnx.checker.check_model(moved, full_check=True)

    source, session = rl.Session(NETWORK), rl.Session(moved, mmap=mmap, replan=False)
    assert session.placement.handled == result.partitions and source.placement.is_empty()
    assert (session.inputs, session.outputs) == (source.inputs, source.outputs)
    for sizes in [(2, 5, 7), (1, 1, 1), (3, 40, 2), (0, 3, 3)]:
        assert_same(session.run(network_feed(*sizes)), source.run(network_feed(*sizes)))
    for report in session.explain(), rl.explain(moved):
        assert report["plan_id"] == source.explain()["plan_id"]
        assert [s["nodes"] for s in report["steps"]] == [
            s["nodes"] for s in source.explain()["steps"]
        ]
    assert session.replanned is None and not caplog.records


def test_declarations_and_descriptions_are_kept(path):
    source = onnx.load_from_string(NETWORK)
    helper.set_model_props(source, {"labels": "caf\N{LATIN SMALL LETTER E WITH ACUTE}\nb"})
    source.doc_string, source.model_version, source.graph.doc_string = "model", 7, "graph"
    source.graph.input.append(helper.make_tensor_value_info("unused", 1, ["?"]))
    result = compiled_proto(source, path)
    assert (result.graph.input, result.graph.output) == (source.graph.input, source.graph.output)
    assert (result.doc_string, result.model_version, result.graph.doc_string) == (
        "model",
        7,
        "graph",
    )
    assert result.metadata_props == source.metadata_props
    assert [node.op_type for node in result.graph.node] == ["EPContext"]
    assert rl.Session(path).metadata == rl.Session(source.SerializeToString()).metadata


def test_an_embedded_payload_is_aligned_but_need_not_stay_so(path):
    rl.compile(NETWORK, path, embed=True)
    assert path.read_bytes().index(b"\x89RIDGE") % 64 == 0
    resaved = onnx.load(path)
    resaved.doc_string = "x"
    session = rl.Session(resaved.SerializeToString(), replan=False)
    assert_same(session.run(network_feed()), rl.Session(NETWORK).run(network_feed()))


@pytest.mark.parametrize("device", CPUS)
def test_compiled_for_any_instruction_set_runs_on_any_other(path, device, caplog):
    if device == "cpu-neon" and not CPUS[device]["available"]:
        with pytest.raises(rl.UnsupportedError, match="cannot compile for 'cpu-neon'"):
            rl.compile(NETWORK, path, device=device)
        return
    rl.compile(NETWORK, path, device=device)
    for host in (name for name, facts in CPUS.items() if facts["available"]):
        caplog.clear()
        session = rl.Session(path, device=host)
        assert_same(
            session.run(network_feed()), rl.Session(NETWORK, device=host).run(network_feed())
        )
        if host == device:
            assert session.replanned is None and not caplog.records
            continue
        assert f"compiled for {device.removeprefix('cpu-')}" in session.replanned
        [(logger, level, notice)] = caplog.record_tuples
        assert (logger, level) == ("ridgeline", logging.WARNING) and session.replanned in notice
        with pytest.raises(rl.ModelError, match="must be planned again"):
            rl.Session(path, device=host, replan=False)


def test_every_weight_comes_back_exactly(path):
    rl.compile(NETWORK, path)
    weights = onnx.load_from_string(NETWORK).graph.initializer
    expected = {weight.name: onnx.numpy_helper.to_array(weight) for weight in weights}
    session = rl.Session(path, outputs=list(expected))
    assert_same(session.run({}), expected)
    assert "output 'table'" in session.replanned


@pytest.mark.parametrize(
    ("graph", "shapes"),
    [
        ("y = MatMul(x, a)", [(64, 192)]),
        ("t = Transpose(a) y = MatMul(x, t)", [(192, 64)]),
        ("q = MatMul(x, a) k = MatMul(x, b) y = Concat<axis = 0>(q, k)", [(64, 192)] * 2),
        ("y = Conv<group = 2>(x, a)", [(128, 32, 3)]),
        ("y = Conv<group = 64>(x, a)", [(64, 1, 192)]),
    ],
)
def test_a_weight_that_is_only_rearranged_is_stored_once(path, graph, shapes):
    weights = {
        name: floats(*shape, seed=ord(name)) for name, shape in zip("ab", shapes, strict=False)
    }
    dims = "n, 64, 200" if "Conv" in graph else "n, 64"
    result = rl.compile(model(f"g (float[{dims}] x) => (float[] y) {{ {graph} }}", **weights), path)
    assert result.bytes < 1.1 * sum(weight.nbytes for weight in weights.values())
    assert_same(rl.Session(path, outputs=list(weights)).run({}), weights)


@pytest.mark.parametrize("options", [{"optimize": False}, {"outputs": ["scores", "b"]}])
def test_other_options_work_from_the_payload(path, options):
    expected = rl.Session(NETWORK, **options).run(network_feed())
    rl.compile(NETWORK, path)
    session = rl.Session(path, **options)
    assert_same(session.run(network_feed()), expected)
    assert session.replanned
    assert rl.check(path, inputs=network_feed())["ok"]

    rl.compile(NETWORK, path, **options)
    onnx.checker.check_model(path)
    assert_same(rl.Session(path, replan=False, **options).run(network_feed()), expected)


def test_fewer_outputs_keep_the_saved_plan(path):
    rl.compile(DENSE, path)
    feed = {"pixels": floats(3, 8)}
    session = rl.Session(path, outputs=["z"], replan=False)
    assert_same(session.run(feed), rl.Session(DENSE).run(feed, ["z"]))
    with pytest.raises(rl.InputError, match="no value named 'nothing'"):
        rl.Session(path, outputs=["nothing"], replan=False)


def test_defaults_can_still_be_overridden(path):
    source = model(
        "g (float[n, 40] x, float[40, 40] w, float[40] b) => (float[n, 40] y) {"
        " p = MatMul(x, w) y = Add(p, b) }",
        w=floats(40, 40),
        b=floats(40),
    )
    rl.compile(source, path)
    onnx.checker.check_model(path)
    session, plain = rl.Session(path, replan=False), rl.Session(source)
    assert set(session.overridable_inputs) == set(plain.overridable_inputs)
    for given in {}, {"w": floats(40, 40, seed=1)}, {"b": floats(40, seed=1)}, {}:
        feed = {"x": floats(3, 40), **given}
        assert_same(session.run(feed), plain.run(feed))


@pytest.mark.parametrize(
    ("source", "feed"),
    [
        (SUM, {"a": floats(3), "b": floats(1)}),
        (RESHAPE, {"x": floats(6), "shape": np.array([2, 3])}),
        (model("g (float[n] x) => (float[n] x) { y = Neg(x) }"), {"x": floats(3)}),
        (model("g (float[n] x) => (float[n] y) { y = Identity(x) }"), {"x": floats(3)}),
        (model("g () => (float[2000] w) { y = Neg(w) }", w=floats(2000)), {}),
        (
            model(
                "g (float[2000] w) => (float[2000] w, float[2000] y) { y = Neg(w) }", w=floats(2000)
            ),
            {},
        ),
    ],
    ids=["broken-assumption", "no-general-plan", "no-node", "identity", "weight", "default"],
)
def test_odd_models_and_calls(path, source, feed):
    rl.compile(source, path)
    onnx.checker.check_model(path)
    assert_same(rl.Session(path).run(feed), rl.Session(source).run(feed))


def test_narrow_weights_and_constant_nodes(path):
    source = proto(
        "g (float[5] x) => (float[5] y, float[2000] z) {"
        " a = Cast<to = 1>(small) y = Add(a, x) b = Cast<to = 1>(large) z = Mul(b, c) }"
    )
    for name, count in ("small", 5), ("large", 2000):
        values = [index % 15 - 8 for index in range(count)]
        source.graph.initializer.append(
            helper.make_tensor(name, onnx.TensorProto.INT4, [count], values)
        )
    value = onnx.numpy_helper.from_array(floats(2000))
    source.graph.node.insert(0, helper.make_node("Constant", [], ["c"], value=value))
    expected = rl.Session(source.SerializeToString()).run({"x": floats(5)})
    rl.compile(source.SerializeToString(), path)
    for optimize in True, False:
        assert_same(rl.Session(path, optimize=optimize).run({"x": floats(5)}), expected)


def test_compiling_again_gives_the_same_model(tmp_path):
    first = rl.compile(NETWORK, tmp_path / "a.onnx")
    assert (
        rl.compile(NETWORK, tmp_path / "b.onnx").payload.read_bytes() == first.payload.read_bytes()
    )
    rl.compile(first.model, tmp_path / "c.onnx", device="cpu-baseline", embed=True)
    first.payload.unlink()
    rl.compile(tmp_path / "c.onnx", tmp_path / "d.onnx")
    session, source = rl.Session(tmp_path / "d.onnx", replan=False), rl.Session(NETWORK)
    assert_same(session.run(network_feed()), source.run(network_feed()))
    assert session.explain()["plan_id"] == source.explain()["plan_id"]


@pytest.mark.parametrize("rows", ["n", "other", 3])
def test_restored_steps_run_among_ordinary_nodes(path, rows):
    mixed = compiled_proto(wide(1), path)
    [context] = mixed.graph.node
    context.input[0], context.output[0] = "before", "after"
    mixed.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", 1, [rows, 40]))
    mixed.graph.initializer.append(onnx.numpy_helper.from_array(floats(40, 40, seed=2), "w"))
    mixed.graph.node.append(helper.make_node("MatMul", ["x", "w"], ["before"], "ahead"))
    mixed.graph.node.append(helper.make_node("Neg", ["after"], ["y"], "behind"))
    x = floats(3, 40)
    before = rl.Session(mixed.SerializeToString(), outputs=["before"]).run({"x": x})["before"]
    expected = {"y": -rl.Session(wide(1).SerializeToString()).run({"x": before})["y"]}

    session = rl.Session(mixed.SerializeToString(), replan=False)
    assert_same(session.run({"x": x}), expected)
    assert session.placement.handled == [context.name]
    nodes = [step["nodes"] for step in session.explain()["steps"]]
    assert nodes == [["ahead"], ["make_p", "make_y"], ["behind"]]
    np.testing.assert_allclose(
        rl.Session(mixed.SerializeToString(), optimize=False).run({"x": x})["y"],
        expected["y"],
        atol=1e-4,
    )
    rl.compile(mixed.SerializeToString(), path)
    assert_same(rl.Session(path, replan=False).run({"x": x}), expected)


@pytest.mark.parametrize("options", [{"replan": False}, {"device": "cpu-baseline"}])
def test_primaries_then_references_in_any_order(path, options):
    """Two models whose weights lay at the same place, each used twice in one graph."""
    chain = compiled_proto(wide(1), path)
    nodes = {1: chain.graph.node.pop(), 2: compiled_proto(wide(2), path).graph.node[0]}
    uses = [(2, "reference"), (1, "twin"), (2, "primary"), (1, "other")]
    expected = {"y": floats(3, 40)}
    for index, (seed, name) in enumerate(uses):
        node = chain.graph.node.add()
        node.CopyFrom(nodes[seed])
        node.name = name
        node.input[0], node.output[0] = ["x", "a", "b", "c", "y"][index : index + 2]
        if name == "reference":
            attribute(node, "main_context").i = 0
            attribute(node, "ep_cache_context").s = b""
        alone = rl.Session(wide(seed).SerializeToString(), **options)
        expected = alone.run({"x": expected["y"]})
    session = rl.Session(chain.SerializeToString(), **options)
    assert_same(session.run({"x": floats(3, 40)}), expected)
    assert session.placement.handled == ["twin", "primary", "other", "reference"]


def pattern(*shape):
    """Values that no version of NumPy's generators has a say in."""
    return ((np.arange(np.prod(shape)) * 37 % 101 - 50) / 64).astype(np.float32).reshape(shape)


FORMAT_1_WEIGHTS = {
    "table": pattern(33, 32),
    "wq": pattern(32, 35),
    "wk": pattern(35, 32),
    "filters": pattern(18, 20, 3),
    "scale": pattern(18, 1),
}

FORMAT_1_SOURCE = model(
    """g (int64[n] ids, float[batch, 40, 5] signal, float[33, 32] table, float[18, 1] scale)
        => (float[n, n] y, float[batch, 18, 3] z) {
      x = Gather(table, ids) q = MatMul(x, wq) turned = Transpose(wk) k = MatMul(x, turned)
      kt = Transpose(k) scores = MatMul(q, kt) y = Softmax(scores)
      c = Conv<group = 2>(signal, filters) z = Mul(c, scale)
    }""",
    **FORMAT_1_WEIGHTS,
)


def test_format_1_opens_for_ever():
    """The fixture was compiled from FORMAT_1_SOURCE by release 0.1.0. Never make it again."""
    feed = {"ids": np.array([32, 0, 7]), "signal": pattern(2, 40, 5)}
    assert_same(rl.Session(FIXTURE).run(feed), rl.Session(FORMAT_1_SOURCE).run(feed))
    assert_same(rl.Session(FIXTURE, outputs=list(FORMAT_1_WEIGHTS)).run({}), FORMAT_1_WEIGHTS)
