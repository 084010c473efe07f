"""Sessions under several threads, and under a memory limit."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ridgeline as rl
from small_models import DENSE, RESHAPE, WEIGHT, assert_dense, floats, model


def in_threads(work, count=8):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


def peak_bytes(batch):
    return rl.explain(DENSE, dims={"batch": batch})["peak_bytes"]


@pytest.mark.parametrize("memory_limit", [None, peak_bytes(2000)], ids=["free", "taking turns"])
def test_callers_get_their_own_answers(memory_limit):
    session = rl.Session(DENSE, memory_limit=memory_limit)

    def call(seed):
        for batch in (2000, 1, 0, 77, 1500) * 5:
            pixels = floats(batch, 8, seed=seed)
            assert_dense(session.run({"pixels": pixels}), pixels)
            with pytest.raises(rl.InputError):
                session.run({"pixels": floats(batch, 7)})

    in_threads(call)


def test_callers_plan_at_once():
    session = rl.Session(RESHAPE)

    def call(seed):
        for rows in np.random.default_rng(seed).integers(1, 40, 60):
            y = session.run({"x": floats(rows * 3), "shape": np.array([rows, 3])})["y"]
            np.testing.assert_array_equal(y, floats(rows * 3).reshape(rows, 3))

    in_threads(call)


def test_closing_while_others_run():
    session = rl.Session(DENSE)
    pixels = floats(5000, 8)
    all_running = threading.Barrier(4)

    def call(index):
        session.run({"pixels": pixels})
        all_running.wait()
        if index == 0:
            session.close()
        with pytest.raises(rl.InputError, match="closed"):
            while True:
                assert_dense(session.run({"pixels": pixels}), pixels)

    in_threads(call, all_running.parties)


@pytest.mark.parametrize("action", ["open", "run"])
def test_the_gil_is_released(action):
    session = rl.Session(DENSE)
    feed = {"pixels": floats(5000, 8)}
    call = {"open": lambda: rl.Session(DENSE), "run": lambda: session.run(feed)}[action]
    call()  # A first call may import something, which releases the GIL too.
    go, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: go.wait() and ran.set())
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The other thread now runs only if this one lets go.
    try:
        other.start()
        go.set()
        assert any(call() and ran.is_set() for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_weights_past_the_limit_are_refused_at_opening():
    packed = rl.explain(DENSE)["packed_weight_bytes"]
    assert packed >= WEIGHT.nbytes
    with pytest.raises(rl.ResourceError, match=f"weights take {packed} bytes.*raise the"):
        rl.Session(DENSE, memory_limit=packed - 1)


def test_the_limit_is_the_reported_peak():
    feed = {"pixels": floats(100, 8)}
    assert_dense(rl.Session(DENSE, memory_limit=peak_bytes(100)).run(feed), feed["pixels"])
    session = rl.Session(DENSE, memory_limit=peak_bytes(100) - 1)
    with pytest.raises(rl.ResourceError, match=f"needs {peak_bytes(100)} bytes"):
        session.run(feed)
    assert not session.explain(inputs=feed)["fits"]
    assert_dense(session.run({"pixels": floats(1, 8)}), floats(1, 8))


def test_a_refused_run_names_the_node_at_the_peak():
    source = model(
        "g (float[n, 8] x) => (float[n, 1] y) {"
        "  wide = MatMul(x, up) peak = MatMul(wide, across) y = MatMul(peak, down) }",
        up=floats(8, 64),
        across=floats(64, 64),
        down=floats(64, 1),
    )
    with pytest.raises(rl.ResourceError, match="peak at node 'make_peak'"):
        rl.Session(source, memory_limit=1 << 20).run({"x": floats(100_000, 8)})


def test_a_run_past_all_memory_is_refused():
    outer = "g (float[n, 1] a, float[1, n] b) => (float[n, n] y) { y = Add(a, b) }"
    session = rl.Session(model(outer))
    x = np.zeros((1 << 22, 1), np.float32)
    with pytest.raises(rl.ResourceError):
        session.run({"a": x, "b": x.T})
    assert session.run({"a": x[:2], "b": x[:2].T})["y"].shape == (2, 2)
