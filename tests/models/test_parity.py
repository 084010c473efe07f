"""Real models give ONNX Runtime's answers, from one session for every shape, on tuned kernels.

Files come from the benchmark's cache. MiniLM is a download; the others are exported on first use,
which needs `bench/requirements.txt`.
"""

import pytest
import ridgeline as rl

from bench import accuracy, cases, models
from bench.engines import OnnxRuntime, Settings

# Sizes that leave a remainder in every tile, and the smallest there are.
AWKWARD_SIZES = {models.TextModel: [(3, 37), (1, 1), (1, 130)], models.ImageModel: [(3,), (1,)]}


class Subject:
    """One file, loaded once by each engine."""

    def __init__(self, model, exporter):
        self.model = model
        self.session = rl.Session(model.path(exporter))
        self.peer = OnnxRuntime(model, Settings(threads=2, exporter=exporter))

    def sizes(self):
        benchmarked = [case.sizes for case in cases.MODEL_CASES if case.model == self.model]
        return list(dict.fromkeys(benchmarked + AWKWARD_SIZES[type(self.model)]))

    def check(self, feed):
        label = f"Ridgeline at {[array.shape for array in feed.values()]}"
        accuracy.require_close(label, self.session.run(feed), self.peer.outputs(feed))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((model, exporter), id=f"{model.name}-{exporter}")
        for model in models.MODELS.values()
        for exporter in model.exporters
    ],
)
def subject(request):
    return Subject(*request.param)


def test_one_session_serves_every_shape(subject):
    sizes = subject.sizes()
    # Returning to the first shape, with new values, would expose anything stale.
    for seed, size in enumerate([*sizes, sizes[0]]):
        subject.check(subject.model.feed(*size, seed=seed))


@pytest.mark.parametrize("padding", ["right", "left"])
def test_padded_masks(subject, padding):
    """Padded positions are compared too: the file defines them like any other.

    Left padding under a causal mask leaves queries that see no key. There the exporters' files
    differ (a uniform average from dynamo, zeros from legacy), and each must be followed.
    """
    if not isinstance(subject.model, models.TextModel):
        pytest.skip("takes no mask")
    for batch, sequence in subject.sizes():
        # From a third of the tokens downwards, then round again: a different length in each row.
        lengths = [(sequence // 3 - 11 * row) % sequence + 1 for row in range(batch)]
        subject.check(subject.model.feed(batch, sequence, lengths=lengths, padding=padding))
    subject.check(subject.model.feed(3, 70, lengths=[70, 1, 64], padding=padding))


def test_no_step_runs_on_the_reference_provider(subject):
    for size in subject.sizes():
        steps = subject.session.explain(inputs=subject.model.feed(*size))["steps"]
        assert steps
        assert [step["kernel"] for step in steps if step["provider"] == "reference"] == []
