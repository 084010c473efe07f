"""Runs with a State: the same logits as without, the same bits however the tokens come."""

import copy
import threading

import numpy as np
import pytest
import ridgeline as rl
from decoders import DEPTH, LAYERS, POSITIONS, VOCABULARY, Decoder, read, tokens
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from sketch import DEVICES, Sketch

DECODERS = {
    "plain": Decoder("plain"),
    "standard": Decoder("Attention"),
    "multi-head": Decoder("MultiHeadAttention"),
    "grouped": Decoder("grouped", do_rotary=1),
    "packed": Decoder("grouped", packed=True, do_rotary=1, rotary_interleaved=1),
    "window": Decoder("grouped", local_window_size=9, softcap=2.0),
    "direct": Decoder("grouped", direct=True, do_rotary=1),
    "fixed": Decoder("grouped", slots=640),
}
POSITION_BYTES = LAYERS * 2 * 2 * DEPTH * 4


def opened(name="grouped", **options):
    session = rl.Session(DECODERS[name].file(), **options)
    return session, session.new_state()


def assert_close(actual, expected):
    assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max(), rtol=0)


@pytest.mark.parametrize("name", DECODERS)
def test_any_way_in_gives_the_same_bits(name):
    ids = tokens(600)  # Three blocks of keys.
    session, state = opened(name, threads=3)
    whole = read(session, state, ids)
    assert state.in_place
    assert state.length == 600
    assert_close(whole, DECODERS[name].expected(ids))
    assert_close(whole, session.run(DECODERS[name].whole_feed(ids))["logits"])
    for cuts in ([1, 3, 7, 100, 255, 259, 590], range(1, 600)):
        assert_array_equal(read(session, session.new_state(), ids, cuts), whole)


@pytest.mark.parametrize("device", [name for name in DEVICES if "baseline" not in name])
def test_threads_and_instruction_sets_change_no_bit(device):
    ids, cuts = tokens(300), [290, 291, 294]
    expected = read(*opened(threads=1), ids)
    assert_array_equal(read(*opened(device=device, threads=4), ids, cuts), expected)


@pytest.mark.parametrize("name", DECODERS)
def test_a_token_costs_no_copy_of_the_past(name):
    session, _ = opened(name)
    near, far = (session.explain(past=past) for past in (100, 500))
    assert far["compulsory_bytes"] - near["compulsory_bytes"] < 400 * (
        POSITION_BYTES * DECODERS[name].key_heads / 2 + 64
    )
    kernels = [step["kernel"].split(".")[1] for step in far["steps"]]
    assert kernels.count("cache_write") == 2 * LAYERS
    assert kernels.count("attention") == LAYERS
    assert not {"concat", "pad", "to_row_major"} & set(kernels)


@pytest.mark.parametrize("name", ["plain", "multi-head"])
def test_a_mask_is_assumed_to_cover_the_past_and_the_tokens(name):
    source = DECODERS[name].file()
    dims = rl.explain(source)["dims"]
    assert dims["total"] == dims["past"] + dims["tokens"]
    assert rl.check(source, dims={"past": 4, "tokens": 3})["ok"]


def test_a_run_with_a_past_can_be_measured():
    report = rl.explain(DECODERS["plain"].file(), dims={"tokens": 3}, past=5, measure=True)
    assert report["state_bytes"] == 8 * POSITION_BYTES
    assert report["steps"][-1]["seconds"] > 0


@pytest.mark.parametrize(
    ("name", "left"), [("plain", False), ("plain", True), ("multi-head", True), ("grouped", False)]
)
def test_a_padded_sample_gets_the_logits_that_it_gets_alone(name, left):
    session, state = opened(name)
    ids, lengths = tokens(14, batch=3), np.array([11, 2, 7])
    mask = (np.arange(11) < lengths[:, None]).astype(np.int64)[:, :: -1 if left else 1]
    prompt = read(session, state, ids[:, :11], [4, 5], mask)
    later = read(session, state, ids[:, 11:], [1, 2])
    for sample, shown in enumerate(mask.astype(bool)):
        own = np.concatenate([ids[sample, :11][shown], ids[sample, 11:]])
        alone = read(session, session.new_state(), own[None])[0]
        batched = np.concatenate([prompt[sample][shown], later[sample]])
        assert_close(batched, alone)
        # Padding ahead of a key moves it to another lane of the sums, unless the cache drops it.
        same = 0 if left else None if name == "grouped" else lengths[sample]
        assert_array_equal(batched[:same], alone[:same])


@pytest.mark.parametrize("name", ["plain", "grouped", "direct"])
def test_a_call_may_bring_its_own_mask_and_positions(name):
    session, state = opened(name)
    ids = tokens(9, batch=2)
    whole = read(session, session.new_state(), ids)
    read(session, state, ids[:, :6])
    feed = DECODERS[name].whole_feed(ids)
    for each in {"input_ids", "position_ids"} & set(feed):
        feed[each] = feed[each][:, 6:]
    assert_array_equal(session.run(feed, state=state)["logits"], whole[:, 6:])


def test_the_present_is_returned_only_by_name():
    session, state = opened("plain")
    ids = tokens(5)
    expected = session.run(DECODERS["plain"].whole_feed(ids))
    assert list(session.run({"input_ids": ids[:, :3]}, state=state)) == ["logits"]
    named = session.run({"input_ids": ids[:, 3:]}, ["present.1.key"], state=state)
    assert_close(named["present.1.key"], expected["present.1.key"])
    assert_close(state.tensors()["past_key_values.0.value"], expected["present.0.value"])


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"outputs": ["logits"]}])
def test_rewind_clone_reset_and_the_last_token(options):
    session, state = opened(**options)
    assert state.in_place == options.get("optimize", True)
    ids = tokens(12)
    whole = read(session, state, ids)
    assert_close(whole, DECODERS["grouped"].expected(ids))
    state.rewind(5)
    other = copy.copy(state)
    read(session, state, tokens(4, seed=1))
    last = session.run({"input_ids": ids[:, 5:]}, state=other, last_token_only=True)["logits"]
    assert_close(last, whole[:, -1:])
    assert (state.length, other.length) == (9, 12)
    state.reset()
    assert (state.length, state.bytes) == (0, 0)
    assert_close(read(session, state, np.repeat(ids, 2, axis=0))[1:], whole)


def test_a_run_that_fails_leaves_the_state_as_it_was():
    session, _ = opened("plain")
    state, ids = session.new_state(capacity=10), tokens(10)
    whole = read(session, session.new_state(), ids)
    read(session, state, ids[:, :6])
    spent = rl.CancelToken()
    spent.cancel()
    one, past = ids[:, :1], np.ones((1, 2, 6, DEPTH), np.float32)
    for error, words, feed, options in [
        (rl.ResourceError, "cache is full: it holds 6 of 10", {"input_ids": tokens(5)}, {}),
        (rl.InputError, "Gather", {"input_ids": one + VOCABULARY}, {}),
        (rl.InputError, "batch of 1", {"input_ids": tokens(1, batch=2)}, {}),
        (rl.InputError, "at least one token", {"input_ids": tokens(0)}, {}),
        (rl.InputError, "'input_ids'.* is missing", {}, {}),
        (rl.InputError, r"\[1, 7\]", {"input_ids": one, "attention_mask": tokens(3)}, {}),
        (rl.InputError, "do not fit", {"input_ids": tokens(2), "position_ids": tokens(3)}, {}),
        (rl.InputError, "from the state", {"input_ids": one, "past_key_values.0.key": past}, {}),
        (rl.Cancelled, "cancel", {"input_ids": one}, {"cancel": spent}),
        (rl.Cancelled, "time", {"input_ids": tokens(4, seed=1)}, {"timeout": 1e-6}),
    ]:
        with pytest.raises(error, match=words):
            session.run(feed, state=state, **options)
        assert (state.length, state.bytes) == (6, 6 * POSITION_BYTES)
    assert_array_equal(read(session, state, ids[:, 6:]), whole[:, 6:])


def test_the_capacity_is_the_models_own():
    capacities = {name: opened(name)[1].capacity for name in ("plain", "packed", "window", "fixed")}
    assert capacities == {"plain": POSITIONS, "packed": POSITIONS, "window": 32768, "fixed": 640}


def test_states_count_towards_the_memory_limit():
    first_token = opened(threads=1)[0].explain(past=0)["peak_bytes"]
    session, state = opened(threads=1, memory_limit=first_token + 150 * POSITION_BYTES)
    with pytest.raises(rl.ResourceError, match="memory limit"):
        read(session, state, tokens(200), range(1, 200))
    assert 100 < state.length < 200
    with pytest.raises(rl.ResourceError, match="memory limit"):
        [state.clone() for _ in range(3)]
    del state
    read(session, session.new_state(), tokens(100), range(1, 100))


def test_misuse_is_refused():
    session, state = opened()
    feed, padded = {"input_ids": tokens(2)}, np.array([[0, 1]])
    for words, call in {
        "another session": lambda: opened()[0].run(feed, state=state),
        "new_state": lambda: session.run(feed, state={}),
        "needs a state": lambda: session.run(feed, last_token_only=True),
        "pad on the right": lambda: session.run(feed | {"attention_mask": padded}, state=state),
        "capacity must be from 1": lambda: session.new_state(0),
        "whole number": lambda: session.new_state(1.5),
        "cannot rewind to 1": lambda: state.rewind(1),
        "no output 'then'": lambda: session.new_state(pairs={"input_ids": "then"}),
    }.items():
        with pytest.raises(rl.InputError, match=words):
            call()
    read(session, state, tokens(2))
    session.close()
    assert state.clone().length == 2


def test_threads_run_their_own_states_and_never_share_one():
    session, shared = opened()
    ids = tokens(40)
    expected = read(session, session.new_state(), ids)
    results, refusals = [], []

    def work():
        results.append(read(session, session.new_state(), ids, range(1, 40)))
        for _ in range(10):
            try:
                session.run({"input_ids": ids[:, :4]}, state=shared)
            except rl.InputError as error:
                refusals.append(str(error))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_array_equal(results, [expected] * 4)
    assert all("in use by another call" in refusal for refusal in refusals)
    assert shared.length == 4 * (40 - len(refusals))


@pytest.mark.parametrize("name", ["plain", "packed"])
def test_a_compiled_model_takes_a_state(name, tmp_path):
    rl.compile(DECODERS[name].file(), tmp_path / "decoder.onnx")
    session = rl.Session(tmp_path / "decoder.onnx", replan=False)
    state, ids = session.new_state(), tokens(20)
    assert_array_equal(read(session, state, ids, [18, 19]), read(*opened(name), ids))
    assert state.in_place


def test_a_decoder_with_a_graph_for_its_first_run():
    decoder = Decoder("plain")
    branch = decoder.graph()
    inputs, outputs = list(branch.input), list(branch.output)
    inner = {each.name: f"inner.{each.name}" for each in outputs}
    for node in branch.node:
        for names in (node.input, node.output):
            names[:] = [inner.get(name, name) for name in names]
    results = [helper.make_empty_tensor_value_info(name) for name in inner.values()]
    later = helper.make_graph(branch.node, "later", [], results)
    first = copy.deepcopy(later)
    for node in first.node:
        if node.op_type == "Concat":
            del node.input[0]
    switch = helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1])
    node = helper.make_node("If", [switch.name], list(inner), then_branch=later, else_branch=first)
    merged = helper.make_graph([node], "merged", [*inputs, switch], outputs, decoder.constants)
    session = rl.Session(decoder.file(merged))
    state, ids = session.new_state(), tokens(12)
    assert_close(read(session, state, ids, [7, 8, 9]), decoder.expected(ids))
    assert state.in_place


def test_named_pairs_carry_a_recurrent_state():
    sketch = Sketch()
    x, before = (sketch.input(sketch.random(2, 3), ["batch", 3]) for _ in range(2))
    after = sketch.Add(x, before)
    doubled = sketch.Mul(after, 2.0)
    session = sketch.session(doubled, after)
    with pytest.raises(rl.InputError, match="nothing for a state to keep"):
        session.new_state()
    state = session.new_state(pairs={before: after})
    for count in (1, 2, 3):
        result = session.run({x: sketch.feed[x]}, state=state)
        assert_allclose(result[doubled], 2 * count * sketch.feed[x], rtol=1e-6)
    assert (state.length, state.in_place) == (3, False)
    with pytest.raises(rl.UnsupportedError, match="cannot be rewound"):
        state.rewind(1)
