"""`generate`, in Python and on the command line."""

import json
import subprocess

import numpy as np
import pytest
import ridgeline as rl
from decoders import VOCABULARY, Decoder, read, tokens

DECODER = Decoder("grouped", do_rotary=1)
PROMPT = [3, 1, 4, 1, 5]


@pytest.fixture(scope="module")
def session():
    return rl.Session(DECODER.file())


@pytest.mark.parametrize("prompt", [PROMPT, tokens(600)], ids=["short", "in chunks"])
def test_greedy_tokens_are_the_likeliest(session, prompt):
    made = list(rl.generate(session, prompt))
    logits = DECODER.expected(np.append(prompt, made)[None])
    assert made == logits[0, -65:-1].argmax(-1).tolist()


def test_it_stops_ahead_of_a_stop_token(session):
    made = list(rl.generate(session, PROMPT, 20))
    stop = made[-1]
    assert list(rl.generate(session, PROMPT, 20, stop_tokens=stop)) == made[: made.index(stop)]
    assert list(rl.generate(session, PROMPT, 0)) == []


def test_a_state_holds_the_prompt_and_each_token_yielded(session):
    state = session.new_state()
    stream = rl.generate(session, PROMPT, state=state)
    assert state.length == 0
    first = [next(stream) for _ in range(3)]
    assert state.length == len(PROMPT) + 3
    second = list(rl.generate(session, [7, 8], 10, state=state))
    assert second == list(rl.generate(session, [*PROMPT, *first, 7, 8], 10))


def test_a_prompt_that_does_not_fit_is_taken_back(session):
    state = session.new_state(capacity=550)
    read(session, state, tokens(5))
    with pytest.raises(rl.ResourceError, match="cache is full"):
        next(rl.generate(session, tokens(600), state=state))
    assert state.length == 5


@pytest.mark.parametrize(("temperature", "top_p"), [(3.0, 1.0), (2.0, 0.6), (1.0, 1e-9)])
def test_draws_follow_the_distribution(session, temperature, top_p):
    logits = DECODER.expected(np.array([[3]]))[0, 0].astype(np.float64)
    expected = np.exp(logits / temperature)
    order = np.argsort(-expected)
    expected[order[np.cumsum(expected[order]) - expected[order] >= top_p * expected.sum()]] = 0
    expected /= expected.sum()

    count = 2000
    draws = [
        next(rl.generate(session, [3], temperature=temperature, top_p=top_p, seed=seed))
        for seed in range(count)
    ]
    shares = np.bincount(draws, minlength=VOCABULARY) / count
    assert np.all(np.abs(shares - expected) <= 4.5 * np.sqrt(expected * (1 - expected) / count))


def test_a_seed_repeats_the_draws(session):
    texts = [list(rl.generate(session, PROMPT, temperature=2, seed=s)) for s in (1, 1, 2, None)]
    assert texts[0] == texts[1] != texts[2] != texts[3]


@pytest.mark.parametrize(
    ("words", "prompt", "options"),
    [
        ("prompt is empty", [], {}),
        ("is text", "Hello", {}),
        ("one text", [[1], [2]], {}),
        ("whole number", [1.5], {}),
        ("no token id", [-1], {}),
        ("Gather", [VOCABULARY], {}),
        ("max_tokens", PROMPT, {"max_tokens": -1}),
        ("temperature", PROMPT, {"temperature": float("nan")}),
        ("temperature", PROMPT, {"temperature": "hot"}),
        ("top_p", PROMPT, {"top_p": 0}),
    ],
)
def test_bad_arguments_are_refused(session, words, prompt, options):
    with pytest.raises(rl.InputError, match=words):
        list(rl.generate(session, prompt, **options))


def test_the_command_prints_the_same_tokens(session, tmp_path):
    def command(*words):
        return subprocess.check_output(["ridgeline", *words], text=True)

    (file := tmp_path / "decoder.onnx").write_bytes(DECODER.file())
    expected = list(rl.generate(session, PROMPT, 9, temperature=2, top_p=0.9, seed=5))
    flags = "--prompt 3,1,4,1,5 --max-tokens 9 --temperature 2 --top-p 0.9 --seed 5"
    assert command("generate", *flags.split(), file).split() == list(map(str, expected))
    assert json.loads(command("generate", file, *flags.split(), "--json")) == {"tokens": expected}
    assert "cache_write" in command("explain", file, "--past", "100", "--all-steps")
