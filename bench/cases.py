"""What is benchmarked. A case is a small recipe: each process builds the same inputs from it."""

from dataclasses import dataclass

from bench import models, synthetic
from bench.models import Tensors

Subject = models.Model | synthetic.Graph
Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    model: Subject
    sizes: Sizes  # Of the model's dynamic dimensions: the batch, then the sequence if it has one.
    new_sizes: tuple[Sizes, ...]  # Nearby shapes, for timing the first run at a new one.

    @property
    def is_synthetic(self) -> bool:
        return isinstance(self.model, synthetic.Graph)

    @property
    def name(self) -> str:
        if self.is_synthetic:
            return self.model.name
        return f"{self.model.name}-{'x'.join(map(str, self.sizes))}"

    def feed(self, sizes: Sizes | None = None) -> Tensors:
        return self.model.feed(*(sizes or self.sizes))


def _text(model: models.TextModel, batch: int, sequence: int) -> Case:
    # Longer sequences need new memory, so they are the harder test; but positions end at 512.
    step = 1 if sequence < 512 else -1
    return Case(model, (batch, sequence), tuple((batch, sequence + step * n) for n in (1, 2, 3)))


def _batched(model: models.ImageModel | synthetic.Graph, batch: int) -> Case:
    return Case(model, (batch,), tuple((batch + n,) for n in (1, 2, 3)))


MODEL_CASES = (
    _text(models.MINILM, 1, 16),
    _text(models.MINILM, 1, 128),
    _text(models.MINILM, 32, 128),
    _text(models.BERT, 1, 128),
    _text(models.BERT, 1, 512),
    _batched(models.VIT, 1),
    _batched(models.RESNET, 1),
    _batched(models.RESNET, 8),
    _batched(models.MOBILENET, 1),
)

# 16 M floats each.
ELEMENTWISE_CASES = (_batched(synthetic.CHAIN, 4096), _batched(synthetic.IMAGE, 64))

SUITE = {case.name: case for case in MODEL_CASES + ELEMENTWISE_CASES}

OVERHEAD = _batched(synthetic.ONE_NODE, 1)
