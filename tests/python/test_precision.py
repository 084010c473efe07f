"""`precision=`, and files in fp16 and bf16."""

import json
import subprocess

import ml_dtypes
import numpy as np
import pytest
import ridgeline as rl
from onnx import TensorProto, helper
from sketch import DEVICES, Sketch

HALVES = {"bf16": np.dtype(ml_dtypes.bfloat16), "fp16": np.dtype(np.float16)}
PRECISIONS = [*HALVES, "tf32"]
HAS_UNIT = "bf16" in rl.devices()[0]["roofline"]["peaks"]


def rounded(array, precision):
    if precision in HALVES:
        with np.errstate(over="ignore"):
            return array.astype(HALVES[precision]).astype(np.float32)
    fraction, exponent = np.frexp(array)
    return np.ldexp(np.rint(fraction * 2048), exponent - 11).astype(np.float32)


def error(actual, expected):
    actual, expected = (np.asarray(each, np.float64) for each in (actual, expected))
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def verdicts(report):
    steps = [step for step in report["steps"] if {"MatMul", "Conv"} & set(step["implements"])]
    return {(step["exec"]["verdict"], step["exec"]["unit"]) for step in steps}


def dense(depth=64, columns=96):
    s = Sketch()
    x = s.input(s.random(5, depth), ["rows", depth])
    return s, s.Relu(s.MatMul(x, s.random(depth, columns)))


@pytest.fixture
def with_unit(tmp_path):
    """A processor with AVX-512 BF16, whatever this one is."""
    if not any(kernel["target"]["extension"] for kernel in rl.kernels()):
        pytest.skip("only x86 builds have the extensions")
    path = tmp_path / "zen5.toml"
    path.write_text('base = "cpu-avx512"\n[peak_tflops]\nbf16 = 100.0\n')
    return path


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_operands_round_to_nearest_even(precision, device, optimize):
    # Each sum has one term. The values are ties of every format, their neighbours, and extremes.
    ties = [1 + k * 2.0**-bits for bits in (8, 11) for k in (1, 3, 5)]
    values = np.array([*ties, 65519, 65520, 1e30, 3e-8, 2.0**-25, 1e-5, 0.1], np.float32)
    values = np.concatenate([np.nextafter(values, np.float32(0)), values, -values])[:, None]
    values = np.concatenate([values, np.nextafter(values, 2 * values)])
    s = Sketch()
    one = np.ones((1, 1), np.float32)
    outputs = [s.MatMul(s.input(values), one), s.MatMul(s.input(one), values.T)]
    outputs.append(s.MatMul(s.input(one), s.input(values.T)))
    for result in s.run(*outputs, precision=precision, device=device, optimize=optimize):
        np.testing.assert_array_equal(result.ravel(), rounded(values, precision).ravel())


def test_a_nan_stays_one_whatever_its_bits():
    nans = np.array([[0x7F800001], [0xFFFFFFFF], [0x7FFF8000]], np.uint32).view(np.float32)
    s = Sketch()
    one = np.ones((1, 1), np.float32)
    outputs = [s.MatMul(s.input(nans), one), s.MatMul(s.input(one), nans.T)]
    for precision in PRECISIONS:
        assert all(np.isnan(result).all() for result in s.run(*outputs, precision=precision))


def test_only_products_are_rounded():
    s = Sketch()
    x = s.input(s.random(4, 40))
    y = s.Softmax(s.LayerNormalization(s.Add(x, s.random(40)), s.random(40)))
    np.testing.assert_array_equal(s.run(y, precision="bf16"), s.run(y))


def test_the_report_says_which_arithmetic_runs():
    s, y = dense()
    reports = {each: rl.explain(s.model(y), precision=each) for each in ["model", *PRECISIONS]}
    assert [report["precision"] for report in reports.values()] == list(reports)
    assert len({report["plan_id"] for report in reports.values()}) == len(reports)
    widened = {("widened", "fp32")}
    assert verdicts(reports["model"]) == {("native", "fp32")}
    assert verdicts(reports["bf16"]) == ({("native", "bf16")} if HAS_UNIT else widened)
    assert verdicts(reports["fp16"]) == verdicts(reports["tf32"]) == widened
    sizes = [report["weight_bytes"] / (64 * 96) for report in reports.values()]
    assert sizes == [4, 2, 2, 4]


@pytest.mark.parametrize(
    ("device", "precision", "unit"),
    [
        ("h100-sxm", "bf16", "bf16"),
        ("h100-sxm", "fp16", "fp16"),
        ("h100-sxm", "tf32", "tf32"),
        ("t4", "fp16", "fp16"),
        ("t4", "bf16", "fp32"),
        ("t4", "tf32", "fp32"),
    ],
)
def test_a_gpu_is_costed_at_the_unit_that_it_has(device, precision, unit):
    s, y = dense()
    report = rl.explain(s.model(y), device=device, precision=precision)
    assert {used for _, used in verdicts(report)} == {unit}


def test_a_device_file_can_state_the_unit(with_unit):
    s, y = dense()
    report = rl.explain(s.model(y), device=with_unit, precision="bf16")
    assert verdicts(report) == {("native", "bf16")}
    assert report["steps"][0]["kernel"].startswith("cpu.gemm_epilogue.avx512_bf16")
    assert verdicts(rl.explain(s.model(y), device=with_unit)) == {("native", "fp32")}
    if not HAS_UNIT:
        with pytest.raises(rl.UnsupportedError, match="lacks the avx512"):
            s.session(y, device=with_unit, precision="bf16")


@pytest.mark.parametrize("precision", ["bfloat16", "", None, 16])
def test_another_precision_is_refused(precision):
    s, y = dense()
    with pytest.raises(rl.InputError, match="'model', 'bf16', 'fp16' or 'tf32'"):
        s.session(y, precision=precision)


def test_check_shows_what_rounding_costs():
    s, y = dense()
    result = rl.check(s.model(y), precision="bf16")
    assert result["ok"]
    assert 1e-4 < result["outputs"][0]["error"] < 1e-2
    assert not rl.check(s.model(y), precision="bf16", tolerance=1e-4)["ok"]


def test_the_flag(tmp_path):
    s, y = dense()
    (tmp_path / "m.onnx").write_bytes(s.model(y))
    command = ["ridgeline", "explain", tmp_path / "m.onnx", "--json", "--precision"]
    assert json.loads(subprocess.check_output([*command, "bf16"]))["precision"] == "bf16"
    assert subprocess.run([*command, "fp8"], capture_output=True, check=False).returncode == 2


def test_a_compiled_model_keeps_its_precision_unless_another_is_named(tmp_path):
    s, y = dense()
    path, again = tmp_path / "m_ctx.onnx", tmp_path / "again_ctx.onnx"
    rl.compile(s.model(y), path, precision="bf16")
    rl.compile(path, again)
    for file, options, precision, replanned in [
        (path, {}, "bf16", False),
        (again, {}, "bf16", False),
        (path, {"precision": "bf16"}, "bf16", False),
        (path, {"precision": "tf32"}, "tf32", True),
    ]:
        session = rl.Session(file, **options)
        assert (session.replanned is not None) == replanned
        assert session.explain()["precision"] == precision
        np.testing.assert_array_equal(session.run(s.feed)[y], s.run(y, precision=precision)[0])


def test_a_model_compiled_for_the_unit_is_planned_again_without_it(tmp_path, with_unit):
    s, y = dense()
    path, without = tmp_path / "m_ctx.onnx", tmp_path / "skylake.toml"
    without.write_text('base = "cpu-avx512"\n[peak_tflops]\nbf16 = false\n')
    rl.compile(s.model(y), path, device=with_unit, precision="bf16")
    with pytest.raises(rl.ModelError, match="compiled for avx512_bf16"):
        rl.explain(path, device=without, replan=False)
    np.testing.assert_array_equal(rl.Session(path).run(s.feed)[y], s.run(y, precision="bf16")[0])


class Network(Sketch):
    """The same values in any float type: each is exact in both 16-bit ones."""

    def __init__(self, dtype):
        super().__init__()
        self.dtype = np.dtype(dtype)
        self.kind = helper.np_dtype_to_tensor_dtype(self.dtype)

    def values(self, *shape, scale=1.0):
        return (np.rint(self.random(*shape) * 64) / 64 * scale).astype(self.dtype)

    def linear(self, x, depth, columns):
        weight = self.values(depth, columns, scale=0.25)
        return self.Add(self.MatMul(x, weight), self.values(columns))

    def heads(self, x):
        return self.Transpose(
            self.Reshape(self.linear(x, 64, 64), [0, 0, 4, 16]), perm=[0, 2, 1, 3]
        )

    def attend(self, q, k, v):
        scores = self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2]))
        scores = self.Cast(self.Mul(scores, self.dtype.type(0.125)), to=TensorProto.FLOAT)
        y = self.MatMul(self.Cast(self.Softmax(scores), to=self.kind), v)
        return self.linear(self.Reshape(self.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, 64]), 64, 64)

    def encoder(self):
        x = self.Gather(self.values(500, 64), self.input([[3, 499, 7, 0, 21]], ["batch", "tokens"]))
        x = self.LayerNormalization(x, self.values(64), self.values(64))
        x = self.Add(x, self.attend(self.heads(x), self.heads(x), self.heads(x)))
        return [self.linear(self.Gelu(self.linear(x, 64, 256)), 256, 64)]

    def decoder(self):
        x = self.input(self.values(1, 2, 64), [1, "tokens", 64])
        wide = self.Cast(x, to=TensorProto.FLOAT)
        root = self.Sqrt(self.Add(self.ReduceMean(self.Pow(wide, 2.0), [-1]), 1e-6))
        x = self.Mul(self.values(64), self.Cast(self.Div(wide, root), to=self.kind))
        pasts = [self.input(self.values(1, 4, 9, 16), [1, 4, "past", 16]) for _ in "kv"]
        k, v = (self.Concat(past, self.heads(x), axis=2) for past in pasts)
        return [self.attend(self.heads(x), k, v), k, v]

    def convolutions(self):
        x = self.Pad(self.input(self.values(2, 3, 17, 17)), [0, 0, 1, 1, 0, 0, 1, 1])
        x = self.Relu(self.Conv(x, self.values(64, 3, 3, 3, scale=0.5), self.values(64)))
        x = self.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
        x = self.Conv(x, self.values(64, 1, 3, 3), group=64, pads=[1, 1, 1, 1])
        x = self.Add(x, self.Conv(x, self.values(64, 64, 1, 1, scale=0.125)))
        x = self.Flatten(self.GlobalAveragePool(x))
        return [self.Gemm(x, self.values(128, 64), self.values(128), transB=1)]


@pytest.mark.parametrize("draw", [Network.encoder, Network.decoder, Network.convolutions])
@pytest.mark.parametrize(("half", "tolerance"), [("fp16", 2e-3), ("bf16", 2e-2)])
def test_a_16_bit_file_runs_on_the_float32_kernels(tmp_path, draw, half, tolerance):
    narrow, wide = Network(HALVES[half]), Network(np.float32)
    outputs = draw(narrow)
    draw(wide)
    session = narrow.session(*outputs)
    results = session.run(narrow.feed)
    for actual, expected in zip(results.values(), wide.run(*outputs), strict=True):
        assert actual.dtype == narrow.dtype
        assert error(actual, expected) < tolerance

    report, plain = session.explain(), wide.session(*outputs).explain()
    assert {step["provider"] for step in report["steps"]} == {"cpu"}
    for operator in ["Attention", "MatMul", "Conv", "LayerNorm", "RmsNorm"]:
        counts = [sum(operator in s["implements"] for s in r["steps"]) for r in (report, plain)]
        assert counts[0] == counts[1], operator
    assert report["packed_weight_bytes"] < 0.55 * plain["packed_weight_bytes"]
    assert rl.check(narrow.model(*outputs), inputs=narrow.feed)["ok"]

    rl.compile(narrow.model(*outputs), tmp_path / "m_ctx.onnx")
    restored = rl.Session(tmp_path / "m_ctx.onnx", replan=False).run(narrow.feed)
    assert all(restored[name].tobytes() == results[name].tobytes() for name in outputs)


def test_a_files_own_rounding_stays():
    s = Network(np.float16)
    product = s.linear(s.input(s.values(2, 8)), 8, 8)
    x = s.random(50)
    there_and_back = s.Cast(s.Cast(s.input(x), to=s.kind), to=TensorProto.FLOAT)
    np.testing.assert_array_equal(s.run(product, there_and_back)[1], rounded(x, "fp16"))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("half", HALVES)
def test_casts_are_exact_for_every_16_bit_number(half, device):
    every = np.arange(2**16 - 1, dtype=np.uint16).view(HALVES[half])
    with np.errstate(invalid="ignore"):
        floats = every.astype(np.float32)
        ties = ((floats[:-1].astype(np.float64) + floats[1:]) / 2).astype(np.float32)
    s = Network(HALVES[half])
    outputs = s.Cast(s.input(every), to=TensorProto.FLOAT), s.Cast(s.input(ties), to=s.kind)
    widened, narrowed = s.run(*outputs, device=device)
    normal = ~(np.abs(floats) < np.finfo(np.float32).tiny)  # A run takes the others for zero.
    np.testing.assert_array_equal(widened[normal], floats[normal])
    np.testing.assert_array_equal(
        narrowed.astype(np.float32)[normal[:-1]], rounded(ties, half)[normal[:-1]]
    )
