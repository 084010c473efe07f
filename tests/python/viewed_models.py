"""Models for the tests of the terminal view and the page."""

import json
from itertools import pairwise

import numpy as np
from onnx import TensorProto, helper, numpy_helper

HOSTILE_NAMES = [
    "</script><script>window.broken = true</script>",
    '<img src="missing.png" onerror="window.broken = true">',
    "<!--<script>",
    "{{script}} {{style}} {{data}} &amp; '\"`${1}`",
    "模型/层.0/投影 🙂",
]

# Each with how it is shown. `?` stands for a byte that is not UTF-8.
UNPRINTABLE_NAMES = {
    "two\nlines\x1b[2J\x00": r"two\x0alines\x1b[2J\x00",
    "\u009b31m \u202egnp.exe \u2028": r"\u009b31m \u202egnp.exe \u2028",
    "broken?byte": r"broken\xffbyte",
}


def chain(names, widths):
    """A product for each name, from one width to the next."""
    weights = {
        f"w{rows}x{columns}": np.ones((rows, columns), np.float32)
        for rows, columns in pairwise(widths)
    }
    nodes = [
        helper.make_node("MatMul", [f"v{i}", f"w{widths[i]}x{widths[i + 1]}"], [f"v{i + 1}"], name)
        for i, name in enumerate(names)
    ]
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("v0", TensorProto.FLOAT, ["batch", widths[0]])],
        [helper.make_tensor_value_info(f"v{len(names)}", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    return proto.SerializeToString().replace(b"broken?byte", b"broken\xffbyte")


def unrepeated(names):
    """No two of its steps have the same shapes."""
    return chain(names, list(range(8, 9 + len(names))))


def layered(layers):
    """Each layer widens 16 to 64 and narrows it again; a head follows."""
    names = [f"/net/layer.{i}/{part}/MatMul" for i in range(layers) for part in ("up", "down")]
    return chain([*names, "/net/head/MatMul"], [16, *[64, 16] * layers, 10])


def llama(folder):
    """Writes the config of Llama-3.1-8B."""
    config = {
        "model_type": "llama",
        "num_hidden_layers": 32,
        "hidden_size": 4096,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "intermediate_size": 14336,
        "vocab_size": 128256,
        "max_position_embeddings": 131072,
        "torch_dtype": "bfloat16",
    }
    path = folder / "config.json"
    path.write_text(json.dumps(config))
    return path


HOSTILE = unrepeated([*HOSTILE_NAMES, *UNPRINTABLE_NAMES])
