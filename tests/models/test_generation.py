"""SmolLM2 with a State, against Transformers."""

import subprocess
import sys

import numpy as np
import pytest
import ridgeline as rl
from numpy.testing import assert_array_equal

from bench.language import models
from bench.models import CHECKOUT

FP32 = ["smollm2-gqa", *models.PLAIN]


@pytest.fixture(scope="module")
def expected():
    """A prompt, and the 64 greedy tokens that follow it."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(models.SMOLLM2)
    chat = [{"role": "user", "content": "Explain in detail how a steam engine works."}]
    text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    prompt = tokenizer(text, return_tensors="pt")
    network = transformers.AutoModelForCausalLM.from_pretrained(models.SMOLLM2, dtype=torch.float32)
    ids = network.generate(**prompt, max_new_tokens=64, do_sample=False)[0].tolist()
    assert len(ids) == prompt.input_ids.shape[1] + 64
    return ids[:-64], ids[-64:]


@pytest.mark.parametrize("name", FP32)
def test_greedy_tokens_are_those_of_transformers(name, expected):
    prompt, tokens = expected
    assert list(rl.generate(rl.Session(models.path(name)), prompt, max_tokens=64)) == tokens


@pytest.mark.parametrize("name", [*FP32, "smollm2-gqa-int4", "smollm2-gqa-int4-level0"])
def test_a_prompt_gives_the_same_bits_whole_in_chunks_and_by_tokens(name):
    session = rl.Session(models.path(name))
    ids = np.random.default_rng(0).integers(models.SMOLLM2_SHAPE.vocabulary, size=(1, 280))

    def logits(cuts):
        state = session.new_state()
        parts = [session.run({"input_ids": part}, state=state) for part in np.split(ids, cuts, 1)]
        assert state.in_place
        return np.concatenate([part["logits"] for part in parts], axis=1)

    whole = logits([])
    assert_array_equal(logits([3, 8, 108, 270]), whole)
    assert_array_equal(logits([*range(1, 24), *range(250, 280)]), whole)


def test_the_chat_example_remembers_the_conversation():
    command = [sys.executable, CHECKOUT / "examples/chat.py", models.path("smollm2-gqa")]
    answers = subprocess.check_output(
        [*command, "--temperature=0", "--max-tokens=30"],
        input="What is the capital of France?\nRepeat your answer.\n",
        text=True,
    )
    assert ["Paris" in answer for answer in answers.split("> ")[1:3]] == [True, True]
