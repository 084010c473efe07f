"""Sessions in a server: after fork, on few cores, when stopped, and over a long life."""

import contextlib
import ctypes
import itertools
import os
import signal
import subprocess
import threading
import time
import traceback

import numpy as np
import pytest
import ridgeline as rl
from small_models import DENSE, RESHAPE, assert_dense, floats, model

from bench import endurance

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

PIXELS = floats(5000, 8)
LIBM = ctypes.CDLL("libm.so.6")


def zeros(*shape):
    return np.zeros(shape, np.float32)


# Models of one step that would take from many seconds to hours, in little memory.
LONG_STEPS = {
    "product": (
        "(float[n, 1, k, k] a, float[m, k, k] b) => (float[n, m, k, k] y) { y = MatMul(a, b) }",
        lambda: {"a": zeros(8, 1, 2048, 2048), "b": zeros(2, 2048, 2048)},
    ),
    "convolution": (
        "(float[1, 1, n] x, float[1, 1, 100000] w) => (float[1, 1, ?] y) { y = Conv(x, w) }",
        lambda: {"x": zeros(1, 1, 10**6), "w": zeros(1, 1, 10**5)},
    ),
    "pool": (
        "(float[1, 1, n] x) => (float[1, 1, ?] y) { y = MaxPool<kernel_shape = [20000]>(x) }",
        lambda: {"x": zeros(1, 1, 4 * 10**6)},
    ),
    "determinant": (
        "(float[n, n] x) => (float y) { y = Det(x) }",
        lambda: {"x": np.eye(2000, dtype=np.float32)},
    ),
    "regions": (
        "(float[1, 1, 9, 9] x, float[n, 4] r, int64[n] i) => (float[n, 1, 1, 1] y) {"
        " y = RoiAlign<sampling_ratio = 1000>(x, r, i) }",
        lambda: {"x": zeros(1, 1, 9, 9), "r": zeros(9000, 4), "i": np.zeros(9000, np.int64)},
    ),
    "suppression": (
        "(float[1, n, 4] b, float[1, 1, n] s, int64 k) => (int64[?, 3] y) {"
        " y = NonMaxSuppression(b, s, k) }",
        lambda: {"b": zeros(1, 400_000, 4), "s": zeros(1, 1, 400_000), "k": np.array(2**40)},
    ),
}
SLOW = model("g " + LONG_STEPS["pool"][0])
SLOW_FEED = LONG_STEPS["pool"][1]()


def in_child(work):
    """Runs `work` in the child of a fork, which is killed if it hangs."""
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


@contextlib.contextmanager
def meanwhile(*chores):
    """Repeats each chore on a thread of its own. It is given the token that ends them."""
    token = rl.CancelToken()

    def repeat(chore):
        with contextlib.suppress(rl.Cancelled):
            while not token.cancelled:
                chore(token)

    threads = [threading.Thread(target=repeat, args=[chore]) for chore in chores]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        token.cancel()
        for thread in threads:
            thread.join()


@contextlib.contextmanager
def ctrl_c_soon():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT]).start()
            yield
    finally:
        signal.signal(signal.SIGINT, before)


def test_a_fork_while_others_open_plan_run_and_wait():
    limit = rl.explain(DENSE, dims={"batch": len(PIXELS)}, threads=3)["peak_bytes"]
    dense, reshape = rl.Session(DENSE, threads=3, memory_limit=limit), rl.Session(RESHAPE)
    sizes = itertools.cycle(range(1, 500))

    def run(_):
        assert_dense(dense.run({"pixels": PIXELS}), PIXELS)

    def plan(_):
        rows = next(sizes)
        y = reshape.run({"x": floats(rows * 3), "shape": np.array([rows, 3])})["y"]
        assert y.shape == (rows, 3)

    def open_one(_):
        rl.Session(DENSE).run({"pixels": PIXELS[:0]})

    chores = [run, plan, open_one]
    for chore in chores:  # NumPy imports on first use, and a fork may catch Python's import lock.
        chore(None)
    with meanwhile(*chores, *chores):
        for _ in range(25):
            in_child(lambda: [chore(None) for chore in chores])


@pytest.fixture
def crowded():
    """A session whose memory limit is all taken by a run that does not end."""
    limit = rl.explain(SLOW, inputs=SLOW_FEED, threads=1)["peak_bytes"]
    session = rl.Session(SLOW, memory_limit=limit, threads=1)
    short = {"x": zeros(1, 1, 20_000)}
    with meanwhile(lambda token: session.run(SLOW_FEED, cancel=token)):
        with pytest.raises(rl.Cancelled, match="timeout"):
            while True:  # Until the other has been admitted.
                session.run(short, timeout=0.1)
        yield session, short
    assert session.run(short)["y"].shape == (1, 1, 1)


def test_a_wait_for_memory_can_be_stopped_and_is_not_inherited(crowded):
    session, short = crowded
    token = rl.CancelToken()
    threading.Timer(0.02, token.cancel).start()
    with pytest.raises(rl.Cancelled, match="cancelled"):
        session.run(short, cancel=token)
    with ctrl_c_soon():
        session.run(short)
    with meanwhile(lambda token: session.run(short, cancel=token)):
        in_child(lambda: session.run(short))


@pytest.mark.parametrize(("optimize", "threads"), [(True, 1), (True, 3), (False, 1)])
@pytest.mark.parametrize("name", LONG_STEPS)
def test_a_timeout_stops_one_long_step(name, optimize, threads):
    graph, feed = LONG_STEPS[name]
    session = rl.Session(model("g " + graph), optimize=optimize, threads=threads)
    with pytest.raises(rl.Cancelled, match=r"make_y.*timeout"):
        session.run(feed(), timeout=0.02)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_one_long_step(threads):
    with ctrl_c_soon():
        rl.Session(SLOW, threads=threads).run(SLOW_FEED)


def test_ctrl_c_reaches_the_child_that_another_thread_forked():
    def interrupted():
        with ctrl_c_soon():
            rl.Session(SLOW).run(SLOW_FEED)

    outcomes = []
    thread = threading.Thread(target=lambda: outcomes.append(in_child(interrupted)))
    thread.start()
    thread.join()
    assert outcomes == [None]


def test_the_command_line_has_a_timeout(tmp_path):
    (tmp_path / "slow.onnx").write_bytes(SLOW)
    np.save(tmp_path / "x.npy", SLOW_FEED["x"])
    line = "ridgeline run slow.onnx --input x=x.npy --output-dir out --timeout"
    for seconds, status, message in (("0.02", 1, "timeout of 0.02 s"), ("0", 2, "--timeout")):
        result = subprocess.run(
            [*line.split(), seconds], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert (result.returncode, message in result.stderr) == (status, True)
    assert not (tmp_path / "out").exists()


def test_threads_follow_the_affinity_mask_and_may_outnumber_it():
    opened_before = rl.Session(DENSE)
    expected = opened_before.run({"pixels": PIXELS})

    def on_one_core():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        assert rl.Session(DENSE).explain()["threads"] == 1
        for session in (opened_before, rl.Session(DENSE, threads=32)):
            np.testing.assert_equal(session.run({"pixels": PIXELS}), expected)

    in_child(on_one_core)


def float_mode():
    """The rounding, and whether subnormal numbers survive a product."""
    return LIBM.fegetround(), float(np.float32(1e-38) * np.float32(0.25)) > 0


def test_the_callers_float_mode_is_kept_and_has_no_effect():
    table = model("g (int64[n] i, float[9] x) => (float[n] y) { g = Gather(x, i) y = Exp(g) }")
    feed = {"i": np.arange(9), "x": floats(9)}
    expected = rl.Session(table).run(feed)
    upward = 0x800 if os.uname().machine == "x86_64" else 0x400000
    LIBM.fesetround(upward)
    try:
        session = rl.Session(table)
        np.testing.assert_equal(session.run(feed), expected)
        assert float_mode() == (upward, True)
        for failing in (
            lambda: session.run({**feed, "i": np.array([9])}),
            lambda: rl.Session(SLOW).run(SLOW_FEED, timeout=0.01),
            lambda: rl.Session(model("g (float[2] a, float[3] b) => (float y) { y = Add(a, b) }")),
        ):
            with pytest.raises(rl.Error):
                failing()
            assert float_mode() == (upward, True)
    finally:
        LIBM.fesetround(0)


@pytest.mark.parametrize("threads", [1, 3])
def test_subnormal_numbers_count_as_zero_on_every_thread(threads):
    session = rl.Session(DENSE, threads=threads)
    assert not session.run({"pixels": np.full_like(PIXELS, 1e-40)})["z"].any()


def test_the_heap_is_flat_over_runs():
    (before, _), (after, _) = endurance.memory_after(endurance.varying_runs(), [450, 1350])
    assert after - before < 1_500_000


def test_the_heap_is_flat_over_opens_and_closes(tmp_path):
    (before, _), (after, _) = endurance.memory_after(
        endurance.opens_and_closes(tmp_path), [30, 130]
    )
    assert after - before < 50_000


def test_idle_workers_stop_running():
    with endurance.busy_session():
        samples = []
        while len(samples) < 5 or len(set(samples[-5:])) > 1:
            assert len(samples) < 500
            time.sleep(0.02)
            samples.append(endurance.workers_nanoseconds())
    assert samples[-1] > 0
