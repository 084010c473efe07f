"""Small models with quantised weights, spelled as their exporters spell them."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, helper, numpy_helper

FP4, FP8, E8M0 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e8m0fnu
DOMAINS = {"MatMulNBits": "com.microsoft", "GatherBlockQuantized": "com.microsoft"}
DOMAINS["TRT_FP4DynamicQuantize"] = "trt"


def code_of(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def node(op, inputs, outputs, **attributes):
    """Names are parted by spaces, and `_` leaves one out. It is named after its first output."""
    inputs = ["" if name == "_" else name for name in inputs.split()]
    outputs = outputs.split()
    return helper.make_node(op, inputs, outputs, outputs[0], domain=DOMAINS.get(op), **attributes)


def model(nodes, x, weights, outputs="y", listed=False):
    """`x` has a symbolic first axis. With `listed`, the weights are inputs too."""
    inputs = [helper.make_tensor_value_info("x", code_of(x.dtype), ["n", *x.shape[1:]])]
    tensors = [numpy_helper.from_array(np.asarray(v), k) for k, v in weights.items()]
    if listed:
        inputs += [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tensors]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs.split()]
    opsets = [helper.make_opsetid(*pair) for pair in [("", 24), ("com.microsoft", 1), ("trt", 1)]]
    graph = helper.make_graph(nodes, "g", inputs, results, tensors)
    return helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()


def packed(codes, bits):
    """The last axis as bytes, lowest bits first."""
    each = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    parts = codes.reshape(*codes.shape[:-1], -1, each) << np.arange(each) * bits
    return parts.sum(-1).astype(np.uint8)


def spread(parameter, block, length):
    return np.repeat(parameter.astype(np.float32), block, -1)[..., :length]


def n_bits(k, n, bits=4, block=32, zero=None, dtype=np.float32, seed=0):
    """MatMulNBits' operands by name, its attributes, and the weight [n, k] that they stand for."""
    random = np.random.default_rng(seed)
    blocks = -(-k // block)
    codes = random.integers(1 << bits, size=(n, blocks, block))
    operands = {
        "b": packed(codes, bits),
        "s": (random.normal(size=(n, blocks)) / (1 << bits)).astype(dtype),
    }
    zeros = np.full((n, blocks), 1 << bits - 1)
    if zero == "packed":
        zeros = random.integers(1 << bits, size=(n, blocks))
        operands["z"] = packed(zeros, bits)
    elif zero == "float":
        operands["z"] = zeros = random.uniform(0, 1 << bits, (n, blocks)).astype(dtype)
    values = codes.reshape(n, -1)[:, :k].astype(np.float32) - spread(zeros, block, k)
    attributes = {"K": k, "N": n, "bits": bits, "block_size": block}
    return operands, attributes, values * spread(operands["s"], block, k)


def nvfp4_rounded(x, outer):
    """The codes, the block scales and the values that they stand for."""
    most = np.abs(x).reshape(*x.shape[:-1], -1, 16).max(-1)
    scales = np.minimum(most / np.float32(6) / outer, 448).astype(FP8)
    step = spread(scales, 16, x.shape[-1]) * outer
    codes = np.divide(x, step, np.zeros_like(x), where=step != 0).clip(-6, 6).astype(FP4)
    return codes, scales, codes.astype(np.float32) * step


def linear(kind, x, weight, half=None):
    """x times the transpose of `weight`, as ModelOpt exports it, and NumPy's two operands.

    `kind` is "fp8", "mxfp4", "nvfp4" or "w4a16", which is NVFP4 for the weight alone.
    """
    left, nodes = x.astype(np.float32), [node("Identity", "x", "a")]
    if kind == "fp8":
        weights = {"s": np.float32(np.abs(weight).max() / 448), "z": np.zeros((), FP8)}
        weights |= {"w": (weight / weights["s"]).astype(FP8), "xs": np.float32(0.005)}
        right = weights["w"].astype(np.float32) * weights["s"]
        left = (left / weights["xs"]).clip(-448, 448).astype(FP8).astype(np.float32) * weights["xs"]
        nodes = [
            node("QuantizeLinear", "x xs z", "xq"),
            node("DequantizeLinear", "xq xs z", "a"),
            node("DequantizeLinear", "w s z", "wide"),
        ]
    elif kind == "mxfp4":
        most = np.abs(weight).reshape(len(weight), -1, 32).max(-1)
        scales = np.exp2(np.ceil(np.log2(most / 6))).astype(E8M0)
        step = spread(scales, 32, weight.shape[1])
        weights = {"w": (weight / step).astype(FP4), "s": scales}
        right = weights["w"].astype(np.float32) * step
        blocks = {"axis": -1, "block_size": 32, "output_dtype": TensorProto.FLOAT}
        nodes.append(node("DequantizeLinear", "w s", "wide", **blocks))
    else:
        outer, blocks = np.float32(np.abs(weight).max() / (6 * 448)), {"axis": -1, "block_size": 16}
        codes, scales, right = nvfp4_rounded(weight, outer)
        weights = {"w": codes, "s8": scales, "outer": outer}
        if kind == "nvfp4":
            weights["xs"] = np.float32(0.001)
            left = nvfp4_rounded(left, weights["xs"])[2]
            nodes = [
                node("TRT_FP4DynamicQuantize", "x xs", "xq xs8", scale_type=17, **blocks),
                node("DequantizeLinear", "xs8 xs", "xs32"),
                node("DequantizeLinear", "xq xs32", "a", **blocks),
            ]
        nodes.append(node("DequantizeLinear", "s8 outer", "s"))
        nodes.append(node("DequantizeLinear", "w s", "wide", **blocks))
    to = code_of(half or np.float32)
    nodes += [node("Cast", "a", "left", to=to), node("Cast", "wide", "cast", to=to)]
    nodes += [node("Transpose", "cast", "right"), node("MatMul", "left right", "y")]
    left, right = (side.astype(half or np.float32).astype(np.float64) for side in (left, right))
    return model(nodes, x, weights, listed=True), left, right.T
