"""Sequences and optionals, in a model and as its inputs and outputs; and the Scan of opset 8."""

import json
import subprocess

import numpy as np
import pytest
import ridgeline as rl
from value_models import assert_agrees_everywhere, assert_same, counting, parse

NUMBERS = {"zero": 0, "one": 1, "two": 2, "last": -1}


def matrices(*shapes):
    return [{"x": counting(*shape)} for shape in shapes]


# As exporters write split, unbind, chunk and lists of tensors.
DISSOLVED = {
    "unbind": (
        """(float[n, 3] x) => (float[?] y) { s = SplitToSequence<axis=1, keepdims=0>(x)
        a = SequenceAt(s, zero) b = SequenceAt(s, last) y = Mul(a, b) }""",
        matrices((2, 3), (1, 3), (0, 3)),
    ),
    "unbind an open axis": (
        """(float[n, 3] x) => (float[3] y, int64 count) { s = SplitToSequence<keepdims=0>(x)
        a = SequenceAt(s, one) b = SequenceAt(s, last) y = Sub(a, b) count = SequenceLength(s) }""",
        matrices((2, 3), (7, 3)),
    ),
    "split with a rest": (
        """(float[n, m] x) => (float[?, ?] a, float[?, ?] b) { s = SplitToSequence<axis=-1>(x, two)
        a = SequenceAt(s, one) b = SequenceAt(s, last) }""",
        matrices((2, 3), (2, 4), (1, 7)),
    ),
    "chunk": (
        """(float[n, m] x) => (float[?, ?] a, float[?, ?] b) { sizes = Shape(x)
        size = Gather(sizes, one) more = Add(size, one) half = Div(more, two)
        s = SplitToSequence<axis=1>(x, half) a = SequenceAt(s, zero) b = SequenceAt(s, one) }""",
        matrices((2, 6), (3, 5), (1, 2)),
    ),
    "edit a list": (
        """(float[n, 3] x) => (float[?, ?] y, float[?, ?, ?] z) {
        lengths = Constant<value_ints=[1, 0, 2]>() s = SplitToSequence<axis=1>(x, lengths)
        t = SequenceInsert(s, x, last) u = SequenceErase(t, zero) y = ConcatFromSequence<axis=1>(u)
        e = SequenceEmpty() f = SequenceInsert(e, x) minus = Neg(x)
        g = SequenceInsert(f, minus, zero) z = ConcatFromSequence<axis=-1, new_axis=1>(g) }""",
        matrices((2, 3), (1, 3)),
    ),
    "optional": (
        """(float[n, 3] x) => (float[?, ?] y) { o = Optional(x) has = OptionalHasElement(o)
        y = If(has) <then_branch = a () => (float[?, ?] r) { v = OptionalGetElement(o) r = Neg(v) },
                     else_branch = b () => (float[?, ?] r) { r = Identity(x) }> }""",
        matrices((2, 3)),
    ),
}

LISTS = [[counting(2, 3), counting(1, 3), counting(0, 3)], [counting(4, 3)]]
COLLECTING = """(int64 m, float[n] x) => (seq(float[?]) s) { e = SequenceEmpty()
    s = Loop(m, "", e) <body = g (int64 i, bool c, seq(float[?]) old)
      => (bool d, seq(float[?]) new) {
      d = Identity(c) f = Cast<to=1>(i) item = Add(x, f) new = SequenceInsert(old, item) }> }"""
EDITING = """(seq(float[?, 3]) s, int64 at, float[n, 3] x)
    => (seq(float[?, 3]) t, seq(float[?, 3]) u, float[?, 3] y, float[?, 3] all, int64 count) {
    t = SequenceInsert(s, x, at) u = SequenceErase(s, at) item = SequenceAt(s, at) y = Neg(item)
    all = ConcatFromSequence<axis=0>(t) count = SequenceLength(u) }"""
MAYBE = """(optional(float[n]) o, float[n] x) => (float[n] y, optional(float[n]) same) {
    has = OptionalHasElement(o) same = Identity(o)
    y = If(has) <then_branch = a () => (float[n] r) { v = OptionalGetElement(o) r = Add(v, x) },
                 else_branch = b () => (float[n] r) { r = Neg(x) }> }"""

BETWEEN_PLANS = {
    "edit": (
        EDITING,
        [{"s": s, "at": np.array(at), "x": counting(2, 3)} for s in LISTS for at in (0, -1)],
    ),
    "collect": (COLLECTING, [{"m": np.array(m), "x": counting(2)} for m in (3, 1, 0)]),
    "pieces as an output": (
        """(float[n, 3] x) => (seq(float[3]) rows, seq(float[?, 1]) columns) {
        rows = SplitToSequence<keepdims=0>(x) columns = SplitToSequence<axis=1>(x) }""",
        matrices((2, 3), (1, 3)),
    ),
    "split by data": (
        """(float[n, 3] x, int64[k] lengths, int64 step) => (seq(float[?, 3]) s, float[?, ?, ?] y) {
        s = SplitToSequence(x, lengths) t = SplitToSequence<axis=1>(x, step)
        y = ConcatFromSequence<axis=1, new_axis=1>(t) }""",
        [
            {"x": counting(4, 3), "lengths": np.array(lengths), "step": np.array(step)}
            for lengths, step in [([1, 0, 3], 1), ([4], 3)]
        ],
    ),
    "two appends to one list": (
        """(seq(float[?, 3]) s, float[n, 3] x) => (seq(float[?, 3]) a, seq(float[?, 3]) b) {
        minus = Neg(x) a = SequenceInsert(s, x) b = SequenceInsert(s, minus) }""",
        [{"s": s, "x": counting(2, 3)} for s in LISTS],
    ),
    "map": (
        """(seq(float[?, 3]) s, float[3] x) => (seq(float[?, 3]) t, seq(int64[2]) shapes) {
        t, shapes = SequenceMap(s, x) <body = g (float[?, 3] item, float[3] v)
          => (float[?, 3] r, int64[2] shape) {
          p = Mul(item, v) r = Add(p, x) shape = Shape(item) }> }""",
        [{"s": s, "x": counting(3)} for s in LISTS],
    ),
    "choose a list": (
        """(bool c, float[n, 3] x) => (float[?, 3] y) { s = SequenceConstruct(x, x)
        t = If(c) <then_branch = a () => (seq(float[?, 3]) r) { r = SequenceErase(s) },
                   else_branch = b () => (seq(float[?, 3]) r) { r = SequenceInsert(s, x) }>
        y = ConcatFromSequence<axis=0>(t) }""",
        [{"c": np.array(c), "x": counting(2, 3)} for c in (True, False)],
    ),
    "optional input": (MAYBE, [{"o": o, "x": counting(2)} for o in (counting(2), None)]),
}


@pytest.mark.parametrize("name", DISSOLVED | BETWEEN_PLANS)
def test_results_agree_with_onnx_runtime(name, tmp_path):
    text, feeds = (DISSOLVED | BETWEEN_PLANS)[name]
    assert_agrees_everywhere(parse(text, **NUMBERS), feeds, tmp_path)


@pytest.mark.parametrize("name", DISSOLVED)
def test_known_positions_leave_one_plan(name):
    model = parse(DISSOLVED[name][0], **NUMBERS)
    feed = DISSOLVED[name][1][0]
    assert "runtime" not in {step["provider"] for step in rl.explain(model, inputs=feed)["steps"]}
    assert rl.check(model, inputs=feed)["steps"] > 0  # It counts none in a model in segments.


def test_a_list_too_long_for_a_plan_is_continued_by_the_run():
    inserts = " ".join(f"s{i + 1} = SequenceInsert(s{i}, x)" for i in range(1100))
    model = parse(
        f"(float[2] x) => (s1100) {{ s0 = SequenceConstruct(w) {inserts} }}", w=-counting(2)
    )
    items = rl.Session(model).run({"x": counting(2)})["s1100"]
    assert_same(np.stack(items), np.stack([-counting(2)] + [counting(2)] * 1100))


def test_a_session_tells_the_kinds_of_its_values():
    editing, maybe = rl.Session(parse(EDITING)), rl.Session(parse(MAYBE))
    assert editing.inputs[0] == rl.TensorInfo("s", np.float32, ("s[0]", 3), False, "sequence")
    assert [info.kind for info in editing.outputs[1:3]] == ["sequence", "tensor"]
    assert maybe.inputs[0] == rl.TensorInfo("o", np.float32, ("n",), True, "optional_tensor")
    assert_same(list(maybe.run({"x": counting(2)}).values()), [-counting(2), None])


def test_results_share_no_memory():
    model = parse(
        "(seq(float[2]) s, float[2] x) => (seq(float[2]) t) { "
        "y = Neg(x) a = SequenceInsert(s, y) b = SequenceInsert(a, y) t = SequenceInsert(b, w) }",
        w=counting(2),
    )
    session, feed = rl.Session(model), {"s": [counting(2)], "x": counting(2)}
    for _ in range(2):
        items = session.run(feed)["t"]
        assert_same(items, [counting(2), -counting(2), -counting(2), counting(2)])
        for item in items:
            item += 5
        assert_same(items, [counting(2) + 5, 5 - counting(2), 5 - counting(2), counting(2) + 5])


def test_an_empty_list_is_mapped_to_empty_lists():
    model = parse(BETWEEN_PLANS["map"][0])
    assert rl.Session(model).run({"s": [], "x": counting(3)}) == {"t": [], "shapes": []}


def test_a_list_is_still_a_tensor_where_the_model_takes_one():
    model = parse("(float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }")
    rows = list(counting(2, 3))
    assert_same(rl.Session(model).run({"x": rows})["y"], -counting(2, 3))
    assert rl.check(model, inputs={"x": rows})["ok"]


def test_check_generates_lists_and_compares_their_items():
    model = parse(BETWEEN_PLANS["two appends to one list"][0])
    assert rl.check(model)["ok"]
    feed = {"s": [], "x": counting(1, 3)}
    for wanted, ok in [([counting(1, 3)], True), ([counting(1, 3) + 1], False), ([], False)]:
        assert rl.check(model, inputs=feed, expected={"a": wanted})["ok"] == ok


def test_explain_shows_the_nodes_between_plans():
    report = rl.explain(parse(COLLECTING))
    insert = next(step for step in report["steps"] if step["kernel"] == "runtime.SequenceInsert")
    assert [port.get("is_sequence", False) for port in insert["inputs"]] == [True, False]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at": np.array(3)}, r"\(SequenceErase\): position 3 is out of range for a sequence of 3"),
        ({"s": [counting(2, 2)]}, r"cannot join the shapes \[2, 3\] and \[2, 2\] along axis 0"),
        ({"s": counting(2, 3)}, "input 's' is a tensor, but the model takes sequence of float32"),
        ({"s": None}, "input 's' is none"),
        ({"s": [np.zeros(2, int)]}, "input 's' is a sequence of int64"),
        ({"s": [counting(2), np.zeros(2)]}, "'s': item 1 of a sequence of float32 has float64"),
    ],
)
def test_a_bad_call_names_its_fault(change, message):
    feed = {"s": LISTS[0], "at": np.array(0), "x": counting(2, 3)} | change
    with pytest.raises(rl.InputError, match=message):
        rl.Session(parse(EDITING)).run(feed)


def test_a_position_past_an_open_axis_is_the_calls_fault():
    session = rl.Session(parse(DISSOLVED["unbind an open axis"][0], **NUMBERS))
    with pytest.raises(rl.InputError, match="position 1 is out of range for a sequence of 1"):
        session.run({"x": counting(1, 3)})


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("s = SequenceConstruct(x) y = SequenceAt(s, two)", "position 2 is out of range"),
        ("s = SequenceConstruct(x) y = Neg(s)", "takes tensors, but 's' is sequence of float32"),
        ("s = SequenceConstruct(x, one) y = SequenceAt(s, one)", "needs a tensor of float32"),
        ("s = SplitToSequence(x, zero) y = SequenceAt(s, one)", "pieces of length 0"),
        ("y = SequenceAt(x, zero)", "needs a sequence, but got float32"),
        ("o = Optional() y = OptionalGetElement(o)", "holds nothing"),
    ],
)
def test_a_bad_model_is_refused_when_opened(nodes, message):
    with pytest.raises(rl.ModelError, match=message):
        rl.Session(parse(f"(float[2] x) => (float[2] y) {{ {nodes} }}", **NUMBERS))


def test_other_nestings_are_refused():
    with pytest.raises(rl.UnsupportedError, match="input 's': only tensors, sequences of them"):
        rl.Session(parse("(seq(seq(float[2])) s) => (int64 n) { n = SequenceLength(s) }"))


def test_a_list_cannot_grow_past_the_memory_limit():
    session = rl.Session(parse(COLLECTING), memory_limit=1 << 20)
    with pytest.raises(rl.ResourceError, match="items pass the memory limit"):
        session.run({"m": np.array(1 << 60), "x": counting(100)})


def test_the_command_takes_and_writes_a_file_for_each_item(tmp_path):
    text = """(seq(float[?, 3]) s, seq(float[?]) empty, optional(float[2]) o)
        => (seq(float[?, 3]) t, seq(float[?]) u, optional(float[2]) p) {
        t = SequenceErase(s) u = Identity(empty) p = Identity(o) }"""
    (tmp_path / "m.onnx").write_bytes(parse(text))
    for i, item in enumerate(LISTS[0]):
        np.save(tmp_path / f"{i}.npy", item)
    line = "run m.onnx --input s=[0.npy,1.npy,2.npy] --input empty=[] --output-dir out --json"
    printed = subprocess.check_output(["ridgeline", *line.split()], cwd=tmp_path)
    rows = json.loads(printed)
    assert [row["name"] for row in rows] == ["t", "t[0]", "t[1]", "u", "p"]
    assert [row["file"] for row in rows] == ["", "out/t.0.npy", "out/t.1.npy", "", ""]
    assert_same([np.load(tmp_path / row["file"]) for row in rows[1:3]], LISTS[0][:2])


@pytest.mark.parametrize("direction", [0, 1])
def test_the_scan_of_opset_8_takes_a_length_for_each_sample(direction, tmp_path):
    model = parse(
        f"""(int64[b] lengths, float[b, 2] s, float[b, t, 2] x)
        => (float[b, 2] y, float[b, t, 2] z) {{
        y, z = Scan(lengths, s, x) <num_scan_inputs=1, directions=[{direction}],
          body = g (float[2] sum, float[2] step) => (float[2] next, float[2] seen) {{
            next = Add(sum, step) seen = Mul(next, w) }}> }}""",
        opset=8,
        w=counting(2),
    )
    feed = {"lengths": np.array([4, 1, 3]), "s": counting(3, 2), "x": counting(3, 4, 2)}
    assert_agrees_everywhere(model, [feed], tmp_path)
    with pytest.raises(rl.InputError, match="index 4 is out of range"):
        rl.Session(model).run(feed | {"lengths": np.array([1, 5, 1])})
