"""Exports one model from PyTorch: `python -m bench.export MODEL EXPORTER FILE`.

This is the only module that needs PyTorch. It runs as a process of its own, so that PyTorch's
threads and memory are gone before anything is measured.
"""

import sys
from pathlib import Path

import torch
import torchvision
import transformers

from bench import models


class SingleOutput(torch.nn.Module):
    """Calls a Transformers model with positional tensors, and keeps one of its outputs."""

    def __init__(self, network: torch.nn.Module, model: models.Model) -> None:
        super().__init__()
        self.network = network
        self.input_names = model.inputs
        self.output_name = model.output

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        outputs = self.network(**dict(zip(self.input_names, tensors, strict=True)))
        output: torch.Tensor = outputs[self.output_name]
        return output


def seeded_mobilenet() -> torch.nn.Module:
    """MobileNetV2 with random weights, and BatchNorm statistics measured on random images.

    With the initial statistics the signal fades layer by layer, and logits that ignore the
    image would pass any comparison.
    """
    torch.manual_seed(0)
    network: torch.nn.Module = torchvision.models.mobilenet_v2(weights=None)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0  # Take the statistics of the one batch below as they are.
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.normal_(layer.bias, mean=0.5, std=0.25)
    with torch.no_grad():
        network.train()(torch.from_numpy(models.MOBILENET.feed(batch=16)["pixel_values"]))
    return network


def load(model: models.Model) -> torch.nn.Module:
    network: torch.nn.Module
    match model:
        case models.MOBILENET:
            return seeded_mobilenet()
        case models.BERT:
            network = transformers.AutoModel.from_pretrained(model.source, add_pooling_layer=False)
        case models.DISTILGPT2:
            network = transformers.AutoModelForCausalLM.from_pretrained(
                model.source, use_cache=False
            )
        case _:
            network = transformers.AutoModelForImageClassification.from_pretrained(model.source)
    return SingleOutput(network, model)


def export(model: models.Model, exporter: str, file: Path) -> None:
    # An exporter takes a size of 1 for a constant, and may drop a mask that hides nothing.
    if isinstance(model, models.TextModel):
        feed = model.feed(batch=2, sequence=16, lengths=[16, 9])
        axes = {0: "batch", 1: "sequence"}
    else:
        feed = model.feed(batch=2)
        axes = {0: "batch"}
    example = tuple(torch.from_numpy(array) for array in feed.values())

    network = load(model).eval()
    per_input = tuple(axes for _ in example)
    # `SingleOutput.forward` has one variadic parameter, whose shapes nest one level deeper.
    shapes = (per_input,) if isinstance(network, SingleOutput) else per_input
    dynamo = exporter == "dynamo"
    torch.onnx.export(
        network,
        example,
        file,
        input_names=list(model.inputs),
        output_names=[model.output],
        dynamo=dynamo,
        dynamic_shapes=shapes if dynamo else None,
        dynamic_axes=None if dynamo else dict.fromkeys([*model.inputs, model.output], axes),
        verbose=False,
    )


if __name__ == "__main__":
    name, exporter, file = sys.argv[1:]
    export(models.MODELS[name], exporter, Path(file))
