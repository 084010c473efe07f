"""A small transformer encoder with seeded random weights, for the demo to run without the hub.

It has MiniLM's inputs and output, and the same kinds of layer.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

WIDTH = 128
HEADS = 4
LAYERS = 2


class Builder:
    """Collects nodes and constants. Each method returns the name of the value it made."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._random = np.random.default_rng(0)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, value: ArrayLike, dtype: type[np.generic] = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, *shape: int, scale: float = 0.05) -> str:
        return self.constant(self._random.normal(scale=scale, size=shape))

    def linear(self, x: str, inputs: int = WIDTH, outputs: int = WIDTH) -> str:
        product = self.node("MatMul", x, self.weight(inputs, outputs))
        return self.node("Add", product, self.weight(outputs))

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.constant(shape, np.int64))

    def add_and_normalise(self, x: str, y: str) -> str:
        gain, bias = self.constant(np.ones(WIDTH)), self.weight(WIDTH)
        return self.node("LayerNormalization", self.node("Add", x, y), gain, bias)

    def attention(self, x: str, mask: str) -> str:
        def heads(*order: int) -> str:
            split = self.reshape(self.linear(x), 0, 0, HEADS, WIDTH // HEADS)
            return self.node("Transpose", split, perm=order)

        scores = self.node("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1))
        scaled = self.node("Mul", scores, self.constant((WIDTH // HEADS) ** -0.5))
        weights = self.node("Softmax", self.node("Add", scaled, mask))
        mixed = self.node("MatMul", weights, heads(0, 2, 1, 3))
        merged = self.reshape(self.node("Transpose", mixed, perm=(0, 2, 1, 3)), 0, 0, WIDTH)
        return self.linear(merged)

    def feed_forward(self, x: str) -> str:
        hidden = self.node("Gelu", self.linear(x, outputs=4 * WIDTH))
        return self.linear(hidden, inputs=4 * WIDTH)


def build(texts: list[str]) -> tuple[bytes, Tokenizer]:
    """The serialised ONNX model, and a tokenizer that knows the words of `texts`."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.WordLevelTrainer(special_tokens=["[PAD]", "[UNK]"], show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return _encoder(tokenizer.get_vocab_size()), tokenizer


def _encoder(vocabulary: int) -> bytes:
    graph = Builder()
    kept = graph.node("Cast", "attention_mask", to=TensorProto.FLOAT)
    hidden = graph.node("Sub", graph.constant(1), kept)
    per_key = graph.node("Unsqueeze", hidden, graph.constant([1, 2], np.int64))
    mask = graph.node("Mul", per_key, graph.constant(np.finfo(np.float32).min))

    words = graph.node("Gather", graph.weight(vocabulary, WIDTH, scale=1), "input_ids")
    types = graph.node("Gather", graph.weight(2, WIDTH), "token_type_ids")
    x = graph.add_and_normalise(words, types)
    for _ in range(LAYERS):
        x = graph.add_and_normalise(x, graph.attention(x, mask))
        x = graph.add_and_normalise(x, graph.feed_forward(x))
    graph.nodes[-1].output[0] = "last_hidden_state"

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "sequence"])
        for name in ("input_ids", "attention_mask", "token_type_ids")
    ]
    output = helper.make_tensor_value_info(
        "last_hidden_state", TensorProto.FLOAT, ["batch", "sequence", WIDTH]
    )
    model = helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "seeded_encoder", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 20)],
    )
    serialised: bytes = model.SerializeToString()
    return serialised
