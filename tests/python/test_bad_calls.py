"""A wrong call gives its cause and a remedy, and leaves the session working."""

import numpy as np
import onnx
import pytest
import ridgeline as rl
from small_models import DENSE, EMBEDDING, SUM, TABLE, assert_dense, floats

PIXELS = floats(2, 8)


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ({}, None, r"input 'pixels' \(float32\[batch, 8\]\) is missing; add it"),
        ({"pixel": PIXELS}, None, "no input 'pixel'; did you mean 'pixels'"),
        ({"PIXELS": PIXELS}, None, "did you mean 'pixels'"),
        ({"pixels": PIXELS, "q": PIXELS}, None, r"no input 'q'\. The inputs are 'pixels'"),
        ({"pixels": PIXELS.astype(float)}, None, "'pixels' has float64 .* convert it to float32"),
        ({"pixels": PIXELS.tolist()}, None, "convert it to float32"),
        ({"pixels": PIXELS[0]}, None, "of rank 1.*of rank 2; add the missing axis"),
        ({"pixels": PIXELS[None]}, None, "of rank 3.*reshape it"),
        ({"pixels": floats(2, 7)}, None, r"\[2, 7\].*give axis 1 the size 8"),
        ({"pixels": np.zeros((1,) * 33, np.float32)}, None, "past the limit of 32"),
        ({"pixels": None}, None, "'pixels' has elements of type object"),
        ({"pixels": "text"}, None, "'pixels' has elements of type <U4"),
        ({"pixels": PIXELS.astype(complex)}, None, "complex128"),
        ({"pixels": [[1], [2, 3]]}, None, "'pixels' cannot be made an array"),
        ({0: PIXELS}, None, "a name must be a str, not int"),
        (PIXELS, None, "expected a dict of names to arrays"),
        (None, None, "expected a dict of names to arrays"),
        ({"pixels": PIXELS}, ["product"], "no output 'product'.*when opening the session"),
        ({"pixels": PIXELS}, "y", r"pass \['y'\]"),
    ],
)
def test_wrong_call(inputs, outputs, message):
    session = rl.Session(DENSE)
    with pytest.raises(rl.InputError, match=message):
        session.run(inputs, outputs)
    assert_dense(session.run({"pixels": PIXELS}), PIXELS)


def test_all_missing_inputs_are_listed():
    with pytest.raises(rl.InputError, match=r"inputs 'a' .*, 'b' .* are missing"):
        rl.Session(SUM).run({})


def test_shapes_that_a_node_refuses():
    session = rl.Session(SUM)
    for _ in range(2):  # The second answer comes from the cache of plans.
        with pytest.raises(rl.InputError, match=r"'a' \[2\], 'b' \[3\] do not fit.*'make_y'"):
            session.run({"a": floats(2), "b": floats(3)})
    np.testing.assert_array_equal(session.run({"a": floats(2), "b": floats(2)})["y"], 2 * floats(2))


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("index", [10, -11, 2**62])
def test_index_out_of_range(index, optimize):
    session = rl.Session(EMBEDDING, optimize=optimize)
    with pytest.raises(rl.InputError, match=f"'make_y'.*{index}"):
        session.run({"ids": np.array([[0, index]])})
    np.testing.assert_array_equal(session.run({"ids": np.array([[9, -10]])})["y"], TABLE[[[9, 0]],])


def test_an_input_too_large_to_copy():
    with pytest.raises(rl.ResourceError, match="pixels"):
        rl.Session(DENSE).run({"pixels": np.broadcast_to(PIXELS[0], (1 << 50, 8))})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be from 1"),
        ({"threads": 10**6}, "threads must be from 1"),
        ({"device": "gpu"}, "gpu.*cpu"),
        ({"determinism": "exact"}, "'exact' is not.*'invariant'"),
        ({"memory_limit": -1}, "cannot be negative"),
        ({"outputs": []}, "outputs is empty"),
        ({"outputs": ["nope"]}, "'nope'"),
    ],
)
def test_wrong_option(options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.Session(DENSE, **options)


def test_something_that_is_no_model(tmp_path):
    with pytest.raises(rl.InputError, match="SerializeToString"):
        rl.Session(onnx.load_from_string(DENSE))
    with pytest.raises(rl.ModelError, match=r"absent\.onnx"):
        rl.Session(tmp_path / "absent.onnx")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory_limit": "1GB"}, "memory_limit must be a whole number of bytes"),
        ({"threads": 1.5}, "threads must be a whole number"),
        ({"thread": 2}, "no option 'thread'; use device, threads"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.explain(DENSE, **options)


def test_a_memory_limit_may_be_written_as_a_float():
    with pytest.raises(rl.ResourceError):
        rl.Session(DENSE, memory_limit=1e1)
