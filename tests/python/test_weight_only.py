"""MatMulNBits, GatherBlockQuantized and DequantizeLinear of a weight."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
import ridgeline as rl
from one_node import RANDOM, floats, peer
from quantised_models import model, n_bits, node, packed, spread


def run(source, x, **options):
    return rl.Session(source, **options).run({"x": x})["y"]


def steps_of(source, **options):
    return rl.explain(source, **options)["steps"]


def kernels_of(source):
    return [step["kernel"].split(".")[1] for step in steps_of(source)]


def product(x, operands, attributes, **more):
    names = " ".join(name if name in operands else "_" for name in ("b", "s", "z", "g", "bias"))
    return model([node("MatMulNBits", f"x {names}", "y", **attributes | more)], x, operands)


def error_of(actual, exact):
    return np.linalg.norm(actual - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(
    ("k", "block", "zero"),
    [(64, 16, "packed"), (96, 32, None), (150, 64, "packed"), (300, 128, "float"), (40, 256, None)],
)
def test_products_match_numpy_and_rows_do_not_depend_on_each_other(bits, k, block, zero):
    operands, attributes, weight = n_bits(k, 45, bits, block, zero)
    operands["bias"], x = floats(45), floats(11, k)
    exact = x.astype(np.float64) @ weight.T + operands["bias"]
    for level, bound in [(0, 1e-6), (4, 8e-3)]:
        source = product(x, operands, attributes, accuracy_level=level)
        session = rl.Session(source)
        whole = session.run({"x": x})["y"]
        assert error_of(whole, exact) < bound
        assert error_of(whole, run(source, x, optimize=False)) < 1e-6
        for rows in (slice(0, 1), slice(3, 5), slice(4, 11)):
            assert session.run({"x": x[rows]})["y"].tobytes() == whole[rows].tobytes()


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(("bits", "zero"), [(4, None), (4, "packed"), (8, "packed")])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_products_are_as_accurate_as_onnx_runtimes(level, bits, zero, dtype):
    operands, attributes, weight = n_bits(320, 40, bits, 64, zero, dtype)
    x = floats(6, 3, 320).astype(dtype)
    source = product(x, operands, attributes, accuracy_level=level)
    exact, ours, (theirs,) = x.astype(np.float64) @ weight.T, run(source, x), peer(source, x)
    assert ours.dtype == dtype
    assert any(name.startswith("gemm_coded") for name in kernels_of(source))
    assert error_of(theirs, exact) < 0.02
    assert error_of(ours, exact) <= max(1.1 * error_of(theirs, exact), 1e-6)


def test_level_0_has_the_bits_of_the_widened_weight():
    operands, attributes, weight = n_bits(800, 70, zero="packed")
    x = floats(9, 800)
    wide = model([node("MatMul", "x w", "y")], x, {"w": weight.T})
    assert run(product(x, operands, attributes), x).tobytes() == run(wide, x).tobytes()


def test_level_4_neither_saturates_nor_hides_what_is_not_finite():
    operands, attributes, _ = n_bits(64, 3, bits=8)
    operands = {"b": np.full_like(operands["b"], 255), "s": np.ones_like(operands["s"])}
    x = np.full((5, 64), 127, np.float32)
    x[1], x[2, 5], x[3, 40], x[4] = -127, np.nan, np.inf, 0
    expected = np.float32([1, -1, np.nan, np.nan, 0])[:, None].repeat(3, 1) * 64 * 127 * 127
    for optimize in (True, False):
        actual = run(product(x, operands, attributes, accuracy_level=4), x, optimize=optimize)
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("level", "kernel"), [(0, "gemm_coded"), (4, "gemm_coded_int8")])
def test_the_plan_says_which_arithmetic_ran_and_counts_packed_bytes(level, kernel):
    operands, attributes, _ = n_bits(256, 64)
    source = product(floats(1, 256), operands, attributes, accuracy_level=level)
    report = rl.explain(source)
    assert kernels_of(source) == [kernel]
    assert report["steps"][0]["exec"] == {"verdict": "native", "unit": "int8" if level else "fp32"}
    assert report["determinism"] == "invariant"
    assert report["packed_weight_bytes"] == report["weight_bytes"]
    assert report["weight_bytes"] == pytest.approx(256 * 64 * 5 / 8, abs=1)


@pytest.mark.parametrize(("level", "tolerance"), [(0, 1e-4), (4, 5e-2)])
def test_check_allows_for_activations_that_round_to_the_next_code(level, tolerance):
    operands, attributes, _ = n_bits(64, 8)
    result = rl.check(product(floats(1, 64), operands, attributes, accuracy_level=level))
    assert result["ok"]
    assert result["outputs"][0]["tolerance"] == pytest.approx(tolerance)


def test_flat_parameters_a_vector_and_groups_in_order_are_taken():
    operands, attributes, weight = n_bits(96, 5, zero="packed")
    operands |= {name: operands[name].ravel() for name in "sz"}
    operands["g"], x = np.arange(96, dtype=np.int32) // 32, floats(96)
    assert error_of(run(product(x, operands, attributes), x), weight @ x) < 1e-6


@pytest.mark.parametrize(
    ("operands", "attributes", "message"),
    [
        ({"s": floats(8, 3)}, {}, r"scales 's' have the shape \[8, 3\], but it needs \[8, 2\]"),
        ({"s": floats(15)}, {}, r"scales .* needs \[16\]"),
        ({"s": np.ones((8, 2), np.float16)}, {}, "scales are float16, but must be float32"),
        ({"z": np.zeros((8, 2), np.uint8)}, {}, r"zero points .* needs \[8, 1\]"),
        ({"z": np.zeros((8, 2), np.int32)}, {}, "zero points are int32"),
        ({"b": np.zeros((8, 2, 16), np.int8)}, {}, "weights are int8"),
        ({"bias": floats(9)}, {}, r"needs \[8\]"),
        ({"g": np.arange(64, dtype=np.int32) % 2}, {}, "g_idx .*desc_act"),
        ({}, {"block_size": 24}, "block_size is 24, but must be a power of two"),
        ({}, {"block_size": 64}, r"weights .* needs \[8, 1, 32\]"),
        ({}, {"block_size": 0}, "block_size"),
        ({}, {"block_size": 1 << 48}, "weights .* needs"),
        ({}, {"N": 1 << 48, "K": 1 << 48}, "weights .* needs"),
        ({}, {"K": 60}, "inner sizes"),
        ({}, {"bits": 3}, "3 bits"),
        ({}, {"accuracy_level": 5}, "accuracy_level"),
        ({}, {"weight_prepacked": 1}, "prepacked"),
    ],
)
def test_parameters_that_do_not_fit_are_refused_at_load(operands, attributes, message):
    good, sizes, _ = n_bits(64, 8)
    with pytest.raises(rl.Error, match=f"node 'y' .*{message}"):
        rl.Session(product(floats(1, 64), good | operands, sizes | attributes))


@pytest.mark.parametrize(
    ("kind", "axes"),
    [*((kind, (0, 1)) for kind in ("int4", "uint4", 2, 4, 8)), ("int4", (1, 1)), ("uint4", (0, 0))],
)
@pytest.mark.parametrize("zero", [False, True])
def test_lookups_match_onnx_runtime(axes, kind, zero):
    counts = (40, 3) if axes[1] == 1 else (3, 48)
    attributes = {"gather_axis": axes[0], "quantize_axis": axes[1], "block_size": 16}
    if isinstance(kind, str):
        dtype = getattr(ml_dtypes, kind)
        data, zeros = (RANDOM.integers(8, size=s).astype(dtype) for s in [(40, 48), counts])
    else:
        data, zeros = (packed(RANDOM.integers(1 << kind, size=s), kind) for s in [(40, 48), counts])
        attributes["bits"] = kind
    x = np.int64([[0, 39, -1], [-40, 7, 50]])
    lookup = node("GatherBlockQuantized", "t x s z" if zero else "t x s", "y", **attributes)
    source = model([lookup], x, {"t": data, "s": floats(*counts), "z": zeros})
    for optimize in (True, False):
        np.testing.assert_array_equal(run(source, x, optimize=optimize), peer(source, x)[0])


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint2, np.int8, np.uint16])
@pytest.mark.parametrize(("axis", "block"), [(0, 32), (1, 16), (0, 0), (1, 0), (0, 3)])
def test_a_dequantised_weight_is_never_widened(dtype, axis, block):
    codes = RANDOM.integers(4, size=(71, 45)).astype(dtype)
    shape = (
        [-(-size // block) if i == axis else size for i, size in enumerate(codes.shape)]
        if block
        else [codes.shape[axis]]
    )
    weights = {"w": codes, "s": floats(*shape), "z": RANDOM.integers(3, size=shape).astype(dtype)}
    weights["rows"] = np.int64([3, 70])
    nodes = [
        node("DequantizeLinear", "w s z", "wide", axis=axis, block_size=block),
        node("MatMul", "x wide", "h"),
        node("Gemm", "h wide", "y", transB=1),
    ]
    x = floats(3, 71)
    source = model(nodes, x, weights)
    assert kernels_of(source) == ["gemm_coded", "gemm_coded"]
    assert error_of(run(source, x), run(source, x, optimize=False)) < 1e-6


def test_blocks_that_were_reshaped_into_rows_stay_packed():
    codes, scales, x = RANDOM.integers(-8, 8, (40, 64)), floats(40, 2), floats(2, 64)
    weights = {"w": codes.astype(ml_dtypes.int4).reshape(80, 32), "s": scales.reshape(80, 1)}
    nodes = [
        node("DequantizeLinear", "w s", "flat", axis=1, block_size=32),
        node("Reshape", "flat shape", "wide"),
        node("Gemm", "x wide", "y", transB=1),
    ]
    source = model(nodes, x, weights | {"shape": np.int64([40, 64])})
    assert kernels_of(source) == ["gemm_coded"]
    assert error_of(run(source, x), x @ (codes * spread(scales, 32, 64)).T) < 1e-6


@pytest.mark.parametrize(
    ("scales", "zeros", "block", "message"),
    [
        ((4, 3), None, 16, r"scales .* needs \[4, 2\]"),
        ((4, 2), (4, 1), 16, r"zero points .* needs \[4, 2\]"),
        ((), (4,), 0, "zero points"),
        ((4, 2), None, -16, "block_size"),
    ],
)
def test_dequantize_parameters_that_do_not_fit_are_refused(scales, zeros, block, message):
    weights = {"w": np.zeros((4, 32), np.int8), "s": np.ones(scales, np.float32)}
    if zeros:
        weights["z"] = np.zeros(zeros, np.int8)
    nodes = [node("DequantizeLinear", " ".join(weights), "wide", block_size=block)]
    with pytest.raises(rl.ModelError, match=f"node 'wide' .*{message}"):
        rl.Session(model([*nodes, node("MatMul", "x wide", "y")], floats(1, 4), weights))


def decoder(level):
    """An embedding that is also the last product, around three projections that can merge."""
    table, sizes, _ = n_bits(256, 512, zero="packed")
    weights = table | {"rows": np.int64([512, 128])}
    nodes = [
        node("Reshape", "b rows", "table"),
        node("GatherBlockQuantized", "table x s z", "h", block_size=32),
    ]
    for seed, (name, width) in enumerate({"q": 160, "k": 48, "v": 48}.items(), 1):
        operands, attributes, _ = n_bits(256, width, seed=seed)
        weights |= {name + key: value for key, value in operands.items()}
        inputs = f"h {name}b {name}s"
        nodes.append(node("MatMulNBits", inputs, name, accuracy_level=level, **attributes))
    nodes.append(node("Concat", "v k q", "mixed", axis=-1))
    nodes.append(node("MatMulNBits", "mixed b s z", "y", accuracy_level=level, **sizes))
    return model(nodes, np.int64([1]), weights)


@pytest.mark.parametrize("level", [0, 4])
def test_projections_merge_and_a_compiled_model_holds_each_weight_once(level, tmp_path):
    source, x = decoder(level), np.int64([5, 511, 0])
    (tmp_path / "m.onnx").write_bytes(source)
    assert sum(name.startswith("gemm_coded") for name in kernels_of(source)) == 2
    assert rl.explain(source)["weight_bytes"] < len(source)
    expected = run(source, x)
    assert error_of(expected, run(source, x, optimize=False)) < (1e-3 if level else 1e-6)

    rl.compile(tmp_path / "m.onnx", tmp_path / "c.onnx")
    (payload,) = tmp_path.glob("*.bin")
    assert payload.stat().st_size < 1.1 * len(source)
    assert onnx.load(tmp_path / "c.onnx").graph.node[0].op_type == "EPContext"
    assert run(tmp_path / "c.onnx", x).tobytes() == expected.tobytes()
    # It is planned again, from the weights that it gives back.
    replanned = run(tmp_path / "c.onnx", x, optimize=False)
    assert replanned.tobytes() == run(source, x, optimize=False).tobytes()


GROWTH = """
import sys, numpy as np, ridgeline as rl
def kilobytes(field):
    return int(open("/proc/self/status").read().partition(field)[2].split()[0])
before = kilobytes("VmRSS:")
rl.Session(sys.argv[1]).run({"x": np.ones((20, 4096), np.float32)})
print(1024 * (kilobytes("VmHWM:") - before))
"""


def test_loading_holds_a_large_weight_neither_twice_nor_unpacked(tmp_path):
    x, n = floats(1, 4096), 32768
    operands = {"b": np.ones((n, 128, 16), np.uint8), "s": np.ones((n, 128), np.float32)}
    size = (tmp_path / "m.onnx").write_bytes(
        product(x, operands, {"K": 4096, "N": n, "block_size": 32})
    )
    growth = subprocess.check_output([sys.executable, "-c", GROWTH, tmp_path / "m.onnx"])
    assert int(growth) < 1.25 * size
