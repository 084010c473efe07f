"""A sample's result has the same bits whatever the threads, batch, padding or instruction set."""

import numpy as np
import pytest
import ridgeline as rl

from bench import models

SENTENCE_TOKENS = [5, 23, 70, 150]  # On both sides of likely tile and key block sizes.


class Subject:
    """A model, some samples, and the result of each when run alone on one thread."""

    def __init__(self, model, exporter):
        self.model = model
        self.path = model.path(exporter)
        if isinstance(model, models.TextModel):
            self.batch = 32
            self.samples = [model.feed(1, tokens, seed=tokens) for tokens in SENTENCE_TOKENS]
        else:
            self.batch = 3
            self.samples = [model.feed(1, seed=1)]
        alone = rl.Session(self.path, threads=1)
        self.results = [alone.run(sample)[model.output][0] for sample in self.samples]

    def __iter__(self):
        return zip(self.samples, self.results, strict=True)

    def check_alone(self, session):
        for sample, expected in self:
            assert_same_bits(session.run(sample)[self.model.output][0], expected)


def assert_same_bits(actual, expected):
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(actual.view(np.uint32), expected.view(np.uint32), strict=True)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((model, exporter), id=f"{model.name}-{exporter}")
        for model in (models.MINILM, models.VIT, models.RESNET, models.MOBILENET)
        for exporter in model.exporters
    ],
)
def subject(request):
    return Subject(*request.param)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_any_thread_count(subject, threads):
    subject.check_alone(rl.Session(subject.path, threads=threads))


@pytest.mark.parametrize("device", ["cpu-avx2", "cpu-avx512"])
def test_any_instruction_set(subject, device):
    if device not in [listed["name"] for listed in rl.devices() if listed["available"]]:
        pytest.skip(f"this host has no {device}")
    subject.check_alone(rl.Session(subject.path, device=device))


def test_anywhere_in_a_batch(subject):
    session = rl.Session(subject.path)
    for sample, expected in subject:
        is_text = isinstance(subject.model, models.TextModel)
        sizes = (subject.batch, len(expected)) if is_text else (subject.batch,)
        # A few rows at a time, so that every row is tried and the neighbours are strangers.
        for first in range(3):
            batch = subject.model.feed(*sizes, seed=1000 + first)
            for name, array in batch.items():
                array[first::3] = sample[name]
            for actual in session.run(batch)[subject.model.output][first::3]:
                assert_same_bits(actual, expected)


def test_more_right_padding(subject):
    if not isinstance(subject.model, models.TextModel):
        pytest.skip("takes no mask")
    session = rl.Session(subject.path)
    for sample, expected in subject:
        tokens = len(expected)
        for sequence in (tokens + 1, tokens + 16, 256, 512):
            # As a tokenizer would batch it: padded, beside a sentence that fills its row.
            batch = subject.model.feed(2, sequence, lengths=[sequence, tokens], seed=1000)
            for name, array in batch.items():
                array[1, :tokens] = sample[name][0]
            assert_same_bits(session.run(batch)[subject.model.output][1, :tokens], expected)
