"""If, Loop and Scan, sizes that depend on data, and stopping a run."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import ridgeline as rl
from onnx import numpy_helper

RNG = np.random.default_rng(0)
WEIGHT = RNG.standard_normal((48, 48), np.float32) / 7
TRUE, FALSE = np.array(True), np.array(False)


def floats(*shape):
    return RNG.standard_normal(shape, np.float32)


def parse(text, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18, "local": 1]> model {text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model.SerializeToString()


BRANCHES = parse(
    """(bool c, float[n, 48] x) => (float[?, ?] y) {
    z = If(c) <then_branch = a () => (float[?, ?] r) { r = MatMul(x, w) },
               else_branch = b () => (float[?, ?] r) { r = Concat<axis=0>(x, w) }>
    y = Relu(z) }""",
    w=WEIGHT,
)
RECURRENCE = parse(
    """(int64 m, float[n, 48] x) => (float[n, 48] y, float[?, n, 48] all) {
    y, all = Loop(m, "", x) <body = g (int64 i, bool c, float[n, 48] h)
        => (bool d, float[n, 48] next, float[n, 48] seen) {
      d = Identity(c) p = MatMul(h, w) next = Tanh(p) seen = Add(h, x) }> }""",
    w=WEIGHT,
)
GROWING = parse(
    """(float limit, float[n] x) => (float[?] y) {
    yes = Constant<value = bool {1}>()
    y = Loop("", yes, x) <body = g (int64 i, bool c, float[?] h) => (bool d, float[?] next) {
      one = Constant<value_ints=[1]>() zero = Constant<value_ints=[0]>()
      end = Add(i, one) head = Slice(h, zero, end) size = Abs(head)
      sum = ReduceSum(size) more = Add(sum, x_one) next = Concat<axis=0>(h, more)
      total = ReduceSum<keepdims=0>(next) d = Less(total, limit) }> }""",
    x_one=np.float32(1),
)
NESTED = parse(
    """(int64 m, float[n] x) => (float[n] y) {
    y = Loop(m, "", x) <body = g (int64 i, bool c, float[n] h) => (bool d, float[n] next) {
      d = Identity(c) two = Constant<value_int=2>() rest = Mod(i, two) odd = Cast<to=9>(rest)
      next = If(odd) <then_branch = a () => (float[n] r) { r = local.Repeat<alpha=0.5>(i, h, x) },
                      else_branch = b () => (float[n] r) { r = Sub(x, h) }> }> }
    <domain: "local", opset_import: ["": 18]> Repeat <alpha> (count, start, x) => (out) {
      out = Loop(count, "", start) <body = g (int64 i, bool c, float[n] h) => (bool d, float[n] k) {
        d = Identity(c) s = Sub(h, x) k = LeakyRelu<alpha: float = @alpha>(s) }> }"""
)
SCAN = parse(
    """(float[n] s, float[n, t] x) => (float[n] y, float[n, t] all) {
    y, all = Scan(s, x) <num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],
        scan_output_axes=[-1], scan_output_directions=[1],
        body = g (float[n] h, float[n] e) => (float[n] next, float[n] seen) {
      next = Add(h, e) seen = Mul(next, s) }> }"""
)
MASKED = parse(
    """(float[n, 48] x, float[n] score) => (float[?, 48] y, float[?, 48] z) {
    zero = Constant<value_float=0.0>() kept = Greater(score, zero)
    places = NonZero(kept) rows = Transpose(places) picked = GatherND(x, rows)
    same = Compress<axis=0>(x, kept) p = MatMul(picked, w) y = Add(p, same)
    mean = ReduceSum(x, first) z = Mul(y, mean) }""",
    w=WEIGHT,
    first=np.int64([0]),
)
COMPUTED = parse(
    """(float[n] x, float k) => (int64[?] steps, float[?] best, float[?] tail, float[?, n] rows) {
    count = Cast<to=7>(k) zero = Constant<value_int=0>() one = Constant<value_int=1>()
    steps = Range(zero, count, one) list = Unsqueeze(count, first) best, at = TopK(x, list)
    back = Neg(list) tail = Slice(x, back, far) shape = Concat<axis=0>(list, unit)
    rows = Expand(x, shape) }""",
    first=np.int64([0]),
    unit=np.int64([1]),
    far=np.int64([2**63 - 1]),
)
UNIQUE = parse(
    """(float[n, 2] x) => (float[?, 2] y, int64[?] first, int64[n] which, int64[?] counts) {
    r = Round(x) a = Abs(r) y, first, which, counts = Unique<axis=0, sorted=0>(a) }"""
)
SUPPRESSION = parse(
    """(float[2, n, 4] boxes, float[2, 3, n] scores) => (int64[?, 3] y) {
    y = NonMaxSuppression(boxes, scores, most, overlap, least) }""",
    most=np.int64([9]),
    overlap=np.float32([0.2]),
    least=np.float32([0]),
)
ENDLESS = parse(
    """(bool go, float[2] x) => (float[2] y) {
    y = Loop("", go, x) <body = g (int64 i, bool c, float[2] h) => (bool d, float[2] next) {
      d = Identity(c) next = Neg(h) }> }"""
)
FOREVER = {"go": TRUE, "x": floats(2)}

CALLS = {
    "branches": (
        BRANCHES,
        [{"c": c, "x": floats(n, 48)} for c in (TRUE, FALSE) for n in (3, 0, 1)],
    ),
    "recurrence": (RECURRENCE, [{"m": np.array(m), "x": floats(2, 48)} for m in (3, 1, 40)]),
    "growing": (GROWING, [{"limit": np.array(300, "f"), "x": floats(n)} for n in (2, 1, 5)]),
    "nested": (NESTED, [{"m": np.array(m), "x": floats(3)} for m in (6, 0, 1)]),
    "scan": (SCAN, [{"s": floats(3), "x": floats(3, t)} for t in (4, 1, 9)]),
    "masked": (
        MASKED,
        [{"x": floats(6, 48), "score": np.arange(6, dtype="f") - k} for k in range(7)],
    ),
    "computed": (COMPUTED, [{"x": floats(7), "k": np.array(k, "f")} for k in (3, 1, 0, 7, 2)]),
    "unique": (UNIQUE, [{"x": floats(n, 2)} for n in (30, 1)]),
    "suppression": (
        SUPPRESSION,
        [{"boxes": floats(2, n, 4), "scores": floats(2, 3, n)} for n in (50, 1)],
    ),
}


def assert_agrees(session, model, feeds):
    peer = onnxruntime.InferenceSession(model)
    for feed in feeds:
        for actual, expected in zip(session.run(feed).values(), peer.run(None, feed), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4, strict=True)


def kernels_of(report):
    return [step["kernel"] for step in report["steps"]]


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", CALLS)
def test_results_agree_with_onnx_runtime(name, optimize):
    model, feeds = CALLS[name]
    assert_agrees(rl.Session(model, optimize=optimize), model, feeds * 2)


@pytest.mark.parametrize("name", CALLS)
def test_compiled_models_run_and_tools_work(name, tmp_path):
    model, feeds = CALLS[name]
    rl.compile(model, tmp_path / "compiled.onnx")
    assert_agrees(rl.Session(tmp_path / "compiled.onnx", replan=False), model, feeds)
    assert rl.check(model, inputs=feeds[0])["ok"]
    assert "segments" in rl.explain(model).to_text()


def test_runs_at_once_keep_their_own_sizes():
    model, feeds = CALLS["masked"]
    expected = [rl.Session(model).run(feed)["z"] for feed in feeds]
    session = rl.Session(model)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(session.run, feeds * 30))
    for result, wanted in zip(results, expected * 30, strict=True):
        np.testing.assert_array_equal(result["z"], wanted, strict=True)


@pytest.mark.parametrize("name", ["masked", "computed"])
def test_one_plan_serves_every_size(name):
    model, feeds = CALLS[name]
    session = rl.Session(model)
    first, second = (session.explain(inputs=feeds[i], measure=True) for i in (0, 3))
    assert first["dims"] != second["dims"]
    assert first["plan_id"] == second["plan_id"]


def test_a_body_runs_on_the_fast_kernels():
    kernels = kernels_of(rl.explain(RECURRENCE))
    assert kernels[-1] == "runtime.Loop"
    assert any("gemm" in kernel for kernel in kernels)
    assert not any(kernel.startswith("reference") for kernel in kernels)


def test_a_known_condition_leaves_one_plan(tmp_path):
    model = onnx.load_from_string(BRANCHES)
    del model.graph.input[0]
    weight = model.graph.initializer.pop()
    for branch in model.graph.node[0].attribute:
        branch.g.initializer.append(weight)
    model.graph.initializer.append(numpy_helper.from_array(TRUE, "c"))
    model = model.SerializeToString()
    assert len(kernels_of(rl.explain(model))) == 1
    rl.compile(model, tmp_path / "compiled.onnx")
    for source in (model, tmp_path / "compiled.onnx"):
        assert_agrees(
            rl.Session(source, replan=False), model, [{"x": floats(n, 48)} for n in (2, 0)]
        )


def test_a_loop_that_never_runs_gives_empty_stacks_and_a_copy():
    x = floats(2, 48)
    result = rl.Session(RECURRENCE).run({"m": np.array(0), "x": x})
    assert result["all"].shape == (0, 2, 48)
    np.testing.assert_array_equal(result["y"], x)
    assert not np.shares_memory(result["y"], x)


def loop_around(body):
    return parse(
        f"""(int64 m, float[n] x) => (float[?] y, float[?, ?] all) {{
        y, all = Loop(m, "", x) <body = g (int64 i, bool c, float[?] h)
            => (bool d, float[?] next, float[?] seen) {{ d = Identity(c) {body} }}> }}"""
    )


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("next = Neg(h) seen = local.Magic(h)", rl.UnsupportedError, "'Loop_0/body/Magic_2'"),
        ("next = Neg(h) seen = Softmax<axis=3>(h)", rl.ModelError, "'Loop_0/body/Softmax_2'"),
        ("next = Neg(h) seen = Neg(nowhere)", rl.ModelError, "'nowhere'"),
        ("next = Cast<to=7>(h) seen = Neg(h)", rl.ModelError, "'Loop_0'.*carried value 0"),
        ("next = Neg(h) seen = Gather(h, i)", rl.InputError, "'Loop_0/body/Gather_2'"),
        ("next = Concat<axis=0>(h, h) seen = Neg(h)", rl.InputError, "'Loop_0'.*iteration 1"),
        ("next = Concat<axis=0>(h, x) seen = Add(h, x)", rl.InputError, "'Loop_0/body/Add_2'"),
    ],
)
def test_errors_name_the_inner_node(body, error, message):
    with pytest.raises(error, match=message):
        rl.Session(loop_around(body)).run({"m": np.array(5), "x": floats(2)})


def test_stacked_results_keep_to_the_memory_limit():
    session = rl.Session(loop_around("next = Neg(h) seen = Abs(h)"), memory_limit=1 << 20)
    with pytest.raises(rl.ResourceError, match=r"'Loop_0'.*memory limit"):
        session.run({"m": np.array(2**62), "x": floats(2)})


def nested(depth, body):
    """Protobuf allows less nesting, so each level is a function, whose CALL is of the next."""
    functions = "".join(
        f"""<domain: "local", opset_import: ["": 18, "local": 1]> F{i} (c, x) => (y) {{
        {body.replace("CALL", f"local.F{i + 1}(c, " if i + 1 < depth else "Neg(")} }}"""
        for i in range(depth)
    )
    return parse("(bool c, float[2] x) => (float[?] y) { y = local.F0(c, x) }" + functions)


def test_nesting_and_expansion_are_limited():
    body = """y = If(c) <then_branch = a () => (float[2] r) { r = CALL x) },
                         else_branch = b () => (float[2] r) { r = Abs(x) }>"""
    result = rl.Session(nested(30, body)).run({"c": TRUE, "x": np.float32([1, 2])})
    assert result["y"].tolist() == [-1, -2]
    with pytest.raises(rl.ModelError, match="limit of 64"):
        rl.Session(nested(40, body))
    with pytest.raises(rl.ModelError, match="limit of 1000000 nodes"):
        rl.Session(nested(30, body.replace("Abs(", "CALL ")))


def test_opening_nested_loops_does_not_double_at_each_level():
    body = """y = Loop("", c, x) <body = g (int64 i, bool k, float[?] h) => (bool d, float[?] n) {
        d = Not(k) r = CALL h) n = Concat<axis=0>(r, x) }>"""
    result = rl.Session(nested(30, body)).run({"c": TRUE, "x": np.float32([1, 2])})
    assert result["y"].tolist() == [-1, -2] + [1, 2] * 30


def assert_usable(session):
    np.testing.assert_array_equal(session.run({**FOREVER, "go": FALSE})["y"], FOREVER["x"])


def test_a_timeout_stops_an_endless_loop():
    session = rl.Session(ENDLESS)
    with pytest.raises(rl.Cancelled, match=r"timeout of 0\.02 s"):
        session.run(FOREVER, timeout=0.02)
    assert_usable(session)
    for timeout in (0, -1, float("nan")):
        with pytest.raises(rl.InputError, match="positive number of seconds"):
            session.run(FOREVER, timeout=timeout)


def test_a_timeout_stops_a_plan_between_steps():
    model = parse(
        "(float[n, 48] x) => (float[n, 48] y) { a = MatMul(x, w) y = MatMul(a, w) }", w=WEIGHT
    )
    session = rl.Session(model, optimize=False)
    with pytest.raises(rl.Cancelled):
        session.run({"x": floats(9, 48)}, timeout=1e-9)
    assert session.run({"x": floats(9, 48)}, timeout=1e6)["y"].shape == (9, 48)


def test_a_token_stops_a_run_from_another_thread():
    session, token = rl.Session(ENDLESS), rl.CancelToken()
    assert not token.cancelled
    threading.Timer(0.02, token.cancel).start()
    for feed in (FOREVER, {**FOREVER, "go": FALSE}):
        with pytest.raises(rl.Cancelled, match="cancelled"):
            session.run(feed, cancel=token)
    assert token.cancelled
    assert_usable(session)


def test_ctrl_c_stops_a_run():
    session = rl.Session(ENDLESS)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
            session.run(FOREVER)
    finally:
        signal.signal(signal.SIGINT, before)
    assert_usable(session)
