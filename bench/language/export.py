"""Makes one file of SmolLM2 from its checkpoint: `python -m bench.language.export FORM FILE`.

It runs as a process of its own, so that PyTorch is gone before anything is measured.
"""

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from bench.language import llama, models


class WithPast(torch.nn.Module):
    """A causal language model whose cache goes in and out as plain tensors, as Optimum has it."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        position_ids: torch.Tensor,
        past: list[torch.Tensor],
    ) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.network(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            past_key_values=cache,
        ).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export_plain(network: transformers.PreTrainedModel, exporter: str, file: Path) -> None:
    config = network.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    parts = [f"{i}.{part}" for i in range(config.num_hidden_layers) for part in ("key", "value")]
    past = [
        torch.zeros(2, heads, 5, config.hidden_size // config.num_attention_heads) for _ in parts
    ]
    # An exporter takes a size of 1 for a constant, and may drop a mask that hides nothing.
    mask = torch.ones(2, 8, dtype=torch.int64)
    mask[1, :2] = 0
    example = (torch.ones(2, 3, dtype=torch.int64), mask, mask.cumsum(1)[:, 5:] - 1, past)

    tokens = {0: "batch_size", 1: "sequence_length"}
    inputs = {
        "input_ids": tokens,
        "attention_mask": {0: "batch_size", 1: "total_sequence_length"},
        "position_ids": tokens,
    } | {f"past_key_values.{part}": {0: "batch_size", 2: "past_sequence_length"} for part in parts}
    outputs = {"logits": tokens} | {
        f"present.{part}": {0: "batch_size", 2: "total_sequence_length"} for part in parts
    }
    axes = list(inputs.values())
    dynamo = exporter == "dynamo"
    torch.onnx.export(
        WithPast(network).eval(),
        example,
        file,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamo=dynamo,
        dynamic_shapes=(*axes[:3], axes[3:]) if dynamo else None,
        dynamic_axes=None if dynamo else inputs | outputs,
        verbose=False,
    )


def export_grouped(network: transformers.PreTrainedModel, file: Path) -> None:
    tensors = network.state_dict()

    def weight(name: str, _: tuple[int, ...]) -> NDArray[np.float32]:
        names = [name.replace("qkv", part) for part in "qkv"] if "qkv" in name else [name]
        return np.concatenate([tensors[f"{each}.weight"].numpy() for each in names])

    llama.write(models.SMOLLM2_SHAPE, weight, file)


if __name__ == "__main__":
    form, file = sys.argv[1:]
    smollm2 = transformers.AutoModelForCausalLM.from_pretrained(models.SMOLLM2, dtype=torch.float32)
    if form == "gqa":
        export_grouped(smollm2, Path(file))
    else:
        export_plain(smollm2, form, Path(file))
