"""Writes a Llama decoder with GroupQueryAttention, in the layout of onnxruntime-genai's builder."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32
MICROSOFT = "com.microsoft"


@dataclass(frozen=True, kw_only=True)
class Shape:
    layers: int
    width: int
    inner: int
    heads: int
    key_heads: int
    vocabulary: int
    positions: int
    theta: float
    epsilon: float = 1e-5

    @property
    def depth(self) -> int:
        return self.width // self.heads


@dataclass(frozen=True)
class Int4:
    """A matrix as MatMulNBits holds it."""

    codes: NDArray[np.uint8]  # [rows, blocks, BLOCK / 2]
    scales: NDArray[np.float32]  # [rows, blocks]


# Gives the weight of this name in a Transformers checkpoint, which has this shape. "qkv_proj" is
# the three projections, one below the other.
Weights = Callable[[str, tuple[int, ...]], NDArray[np.float32] | Int4]


class _Writer:
    def __init__(self, shape: Shape, weights: Weights, data: BinaryIO) -> None:
        self.shape = shape
        self.weights = weights
        self.data = data
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def constant(self, name: str, array: NDArray[Any]) -> str:
        """Large ones go straight to the data file, so that only one is in memory at a time."""
        if array.size <= 1:
            self.tensors.append(numpy_helper.from_array(array, name))
            return name
        self.data.write(bytes(-self.data.tell() % 4096))
        tensor = TensorProto(name=name, dims=array.shape, data_location=TensorProto.EXTERNAL)
        tensor.data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        place = {
            "location": Path(self.data.name).name,
            "offset": self.data.tell(),
            "length": array.nbytes,
        }
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(np.ascontiguousarray(array).data)
        self.tensors.append(tensor)
        return name

    def node(self, op: str, inputs: list[str], outputs: str | list[str], **attributes: Any) -> str:
        outputs = [outputs] if isinstance(outputs, str) else outputs
        self.nodes.append(helper.make_node(op, inputs, outputs, f"{outputs[0]}/{op}", **attributes))
        return outputs[0]

    def linear(self, x: str, name: str, rows: int, columns: int, output: str = "") -> str:
        weight = self.weights(name, (rows, columns))
        if not isinstance(weight, Int4):
            return self.node(
                "MatMul", [x, self.constant(f"{name}.weight", weight.T)], output or name
            )
        codes = self.constant(f"{name}.weight", weight.codes)
        scales = self.constant(f"{name}.scales", weight.scales)
        sizes = {"K": columns, "N": rows, "bits": 4, "block_size": BLOCK, "accuracy_level": 4}
        return self.node(
            "MatMulNBits", [x, codes, scales], output or name, domain=MICROSOFT, **sizes
        )

    def embed(self) -> str:
        name = "model.embed_tokens"
        table = self.weights(name, (self.shape.vocabulary, self.shape.width))
        if not isinstance(table, Int4):
            return self.node("Gather", [self.constant(f"{name}.weight", table), "input_ids"], name)
        codes = self.constant(f"{name}.weight", table.codes.reshape(self.shape.vocabulary, -1))
        inputs = [codes, "input_ids", self.constant(f"{name}.scales", table.scales)]
        return self.node("GatherBlockQuantized", inputs, name, domain=MICROSOFT, block_size=BLOCK)

    def normalize(self, stream: str, addend: str | None, name: str) -> tuple[str, str]:
        """Returns the normalised sum, and the sum."""
        scale = self.weights(name, (self.shape.width,))
        assert not isinstance(scale, Int4)
        gain = self.constant(f"{name}.weight", scale)
        epsilon = self.shape.epsilon
        if addend is None:
            op = "SimplifiedLayerNormalization"
            return self.node(op, [stream, gain], name, epsilon=epsilon, axis=-1), stream
        op, outputs = "SkipSimplifiedLayerNormalization", [name, "", "", f"{name}.sum"]
        self.node(op, [stream, addend, gain], outputs, domain=MICROSOFT, epsilon=epsilon)
        return name, outputs[3]

    def lengths_and_angles(self) -> list[str]:
        """The inputs that every GroupQueryAttention shares."""
        shape, int32 = self.shape, TensorProto.INT32
        one = self.constant("one", np.array([1]))
        counts = self.node("ReduceSum", ["attention_mask", one], "counts", keepdims=0)
        last = self.node("Cast", [self.node("Sub", [counts, one], "last")], "seqlens_k", to=int32)
        sizes = self.node("Shape", ["attention_mask"], "mask_shape")
        total = self.node("Gather", [sizes, self.constant("axis", np.array(1))], "total")
        exponents = np.arange(0, shape.depth, 2, dtype=np.float32) / np.float32(shape.depth)
        rates = 1 / np.float32(shape.theta) ** exponents
        angles = np.outer(np.arange(shape.positions, dtype=np.float32), rates)
        return [
            last,
            self.node("Cast", [total], "total_sequence_length", to=int32),
            self.constant("cos_cache", np.cos(angles)),
            self.constant("sin_cache", np.sin(angles)),
        ]

    def attend(self, x: str, layer: int, shared: list[str]) -> str:
        shape, name = self.shape, f"model.layers.{layer}.self_attn"
        rows = (shape.heads + 2 * shape.key_heads) * shape.depth
        packed = self.linear(x, f"{name}.qkv_proj", rows, shape.width)
        self.node(
            "GroupQueryAttention",
            [packed, "", "", *_cache_names("past_key_values", layer), *shared],
            [name, *_cache_names("present", layer)],
            domain=MICROSOFT,
            num_heads=shape.heads,
            kv_num_heads=shape.key_heads,
            do_rotary=1,
        )
        return self.linear(name, f"{name}.o_proj", shape.width, shape.width)

    def feed_forward(self, x: str, name: str) -> str:
        shape = self.shape
        gate = self.linear(x, f"{name}.gate_proj", shape.inner, shape.width)
        up = self.linear(x, f"{name}.up_proj", shape.inner, shape.width)
        silu = self.node("Mul", [gate, self.node("Sigmoid", [gate], f"{name}.s")], f"{name}.silu")
        gated = self.node("Mul", [silu, up], f"{name}.gated")
        return self.linear(gated, f"{name}.down_proj", shape.width, shape.inner)

    def decoder(self) -> None:
        shared = self.lengths_and_angles()
        stream, addend = self.embed(), None
        for layer in range(self.shape.layers):
            name = f"model.layers.{layer}"
            x, stream = self.normalize(stream, addend, f"{name}.input_layernorm")
            addend = self.attend(x, layer, shared)
            x, stream = self.normalize(stream, addend, f"{name}.post_attention_layernorm")
            addend = self.feed_forward(x, f"{name}.mlp")
        x, _ = self.normalize(stream, addend, "model.norm")
        self.linear(x, "lm_head", self.shape.vocabulary, self.shape.width, "logits")


def _cache_names(prefix: str, layer: int) -> list[str]:
    return [f"{prefix}.{layer}.key", f"{prefix}.{layer}.value"]


def write(shape: Shape, weights: Weights, file: Path) -> None:
    with file.with_name(f"{file.name}.data").open("wb") as data:
        writer = _Writer(shape, weights, data)
        writer.decoder()

    def caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        sizes: list[int | str] = ["batch_size", shape.key_heads, length, shape.depth]
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes)
            for layer in range(shape.layers)
            for name in _cache_names(prefix, layer)
        ]

    tokens, total = ["batch_size", "sequence_length"], "total_sequence_length"
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, tokens),
        helper.make_tensor_value_info("attention_mask", TensorProto.INT64, ["batch_size", total]),
        *caches("past_key_values", "past_sequence_length"),
    ]
    outputs = [
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, [*tokens, shape.vocabulary]),
        *caches("present", total),
    ]
    graph = helper.make_graph(writer.nodes, "llama", inputs, outputs, writer.tensors)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), file)
