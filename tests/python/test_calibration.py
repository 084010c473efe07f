"""Calibration and predictions. Nothing here depends on how fast the machine is."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import ridgeline as rl
from small_models import DENSE, SUM, floats, model

FILTERS = floats(64, 64, 3, 3)
NETWORK = model(
    "g (float[batch, 64, 12, 12] x) => (float[batch, 64, 10, 20] y) {"
    "  c = Conv(x, filters) r = Relu(c) m = MatMul(r, w) y = Softmax(m) }",
    filters=FILTERS,
    w=floats(10, 20),
)

# 10 GFLOP/s for each thread, 1 GB/s from memory and 100 GB/s within 50 KB.
PROFILE = """
[[calibration.profiles]]
threads = {threads}
gflops = {threads}0
bandwidths = [{{ bytes = 50000, read_gb_per_s = 100, copy_gb_per_s = 100 }},
              {{ bytes = 100000, read_gb_per_s = 1, copy_gb_per_s = 1 }}]
[calibration.profiles.kernels."{kernel}"]
call_seconds = {call_seconds}
cold_seconds = 0
element_flops = 0
arithmetic = {arithmetic}
program = {program}
weights = {weights}
traffic = {traffic}
overlap = {overlap}
"""


def made_up(kernel="cpu.gemm", **cost):
    """A device file whose one kernel costs nothing but what is given."""
    nothing = dict.fromkeys(
        ["call_seconds", "arithmetic", "program", "weights", "traffic", "overlap"], 0
    )
    text = 'base = "cpu"\ncores = 4\n[calibration]\nversion = 1\n'
    text += "operator_flops = { other = 7, Tanh = 100 }\n"
    text += "".join(PROFILE.format(threads=n, kernel=kernel, **nothing | cost) for n in (1, 4))
    Path("made-up.toml").write_text(text)
    return "made-up.toml"


def product(rows, size):
    graph = f"g (float[{rows}, {size}] x) => (float[{rows}, {size}] y) {{ y = MatMul(x, w) }}"
    return model(graph, w=floats(size, size))


def predicted(subject, device, threads=1, **options):
    return rl.explain(subject, device=device, threads=threads, **options)["predicted_seconds"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RIDGELINE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """One short calibration into a cache: its result, progress, file name there, and text."""
    cache = tmp_path_factory.mktemp("measured")
    progress = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIDGELINE_CACHE", str(cache))
        result = rl.calibrate(seconds=0, progress=progress.append)
    file = Path(result["path"])
    assert [path for path in cache.rglob("*") if path.is_file()] == [file]
    return result, progress, file.relative_to(cache), file.read_text()


def install(measured, edit=lambda text: text):
    *_, name, text = measured
    file = "cache" / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(edit(text))
    return file


def test_it_measures_every_level_and_the_main_kernels(measured):
    result, progress, *_ = measured
    assert progress == sorted(progress) and (progress[0], progress[-1]) == (0, 1)
    assert {1, rl.devices()[0]["cores"]} <= {each["threads"] for each in result["profiles"]}
    main = "gemm matmul conv winograd depthwise attention softmax layer_norm elementwise gather"
    for profile in result["profiles"]:
        assert [level["name"] for level in profile["levels"]] == ["L1", "L2", "L3", "memory"]
        timed = {kernel["name"] for kernel in profile["kernels"] if kernel["efficiency"] > 0}
        assert timed >= {"reference", *(f"cpu.{name}" for name in main.split())}


def test_cpu_finds_the_cached_file(measured):
    before = rl.explain(NETWORK)
    assert before["predicted_seconds"] is None and before["prediction_note"] is None
    assert all(step["predicted_seconds"] is None for step in before["steps"])

    file = install(measured)
    report = rl.explain(NETWORK)
    steps = [step["predicted_seconds"] for step in report["steps"]]
    assert min(steps) > 0 and report["predicted_seconds"] == pytest.approx(sum(steps))
    assert report["device"] == "cpu"
    peak = measured[0]["profiles"][-1]["fp32_flops_per_second"]
    assert report["resolved"]["roofline"]["peaks"]["fp32"] == pytest.approx(peak, rel=1e-3)
    assert rl.explain(NETWORK, device=str(file))["predicted_seconds"] == report["predicted_seconds"]
    assert rl.Session(NETWORK).explain()["predicted_seconds"] == report["predicted_seconds"]
    assert predicted(NETWORK, "cpu", dims={"batch": 64}) > predicted(NETWORK, "cpu")
    assert predicted(NETWORK, "cpu", optimize=False) > 0
    for other in ("cpu-baseline", "h100-sxm"):
        assert rl.explain(NETWORK, device=other)["predicted_seconds"] is None


def test_it_changes_no_plan_and_no_bit(measured):
    feed = {"x": floats(3, 64, 12, 12)}

    def outcome(device):
        session = rl.Session(NETWORK, device=device)
        return session.explain()["plan_id"], session.run(feed)["y"].tobytes()

    before = outcome("cpu")
    file = install(measured)
    assert outcome("cpu") == outcome(str(file)) == before
    install(measured, lambda text: re.sub(r"(arithmetic|fp32) = [\d.e+-]+", r"\1 = 999", text))
    assert predicted(NETWORK, "cpu") > 0 and outcome("cpu") == before


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: re.sub(r'_id = "\w+"', '_id = "0123"', text), "another build"),
        (lambda text: text.replace("version = 1", "version = 2"), "another version"),
        (lambda text: text[: text.rindex("traffic")], r"\.toml"),
        (lambda text: "", "calibration"),
    ],
    ids=["build", "version", "truncated", "empty"],
)
def test_a_stale_or_damaged_cache_predicts_nothing_and_stops_nothing(measured, edit, cause):
    install(measured, edit)
    session = rl.Session(DENSE)
    assert session.run({"pixels": floats(2, 8)})["y"].shape == (2, 4)
    report = session.explain()
    assert report["predicted_seconds"] is None
    assert re.search(cause, report["prediction_note"])
    assert "ridgeline calibrate" in report["prediction_note"]


def test_other_cores_do_not_use_the_cached_file(measured):
    if rl.devices()[0]["cores"] == 1:
        pytest.skip("needs two cores")
    install(measured)
    Path("dense.onnx").write_bytes(DENSE)
    command = ["ridgeline", "explain", "dense.onnx", "--json"]
    assert json.loads(subprocess.check_output(command))["predicted_seconds"] > 0
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    assert json.loads(subprocess.check_output(one_core + command))["predicted_seconds"] is None


def test_a_device_of_another_speed_does_not_inherit_it(measured):
    install(measured)
    Path("larger.toml").write_text('base = "cpu"\nmemory_gib = 999')
    Path("faster.toml").write_text('base = "cpu"\nbandwidth_gb_per_s = 999')
    assert predicted(DENSE, "larger.toml") == predicted(DENSE, "cpu") > 0
    assert predicted(DENSE, "faster.toml") is None


def test_without_a_home_only_saving_to_the_cache_fails(monkeypatch):
    for variable in ("RIDGELINE_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(variable, raising=False)
    assert predicted(DENSE, "cpu") is None
    with pytest.raises(rl.InputError, match="no cache folder"):
        rl.calibrate()
    Path("file").touch()
    monkeypatch.setenv("HOME", "file")
    assert predicted(DENSE, "cpu") is None
    with pytest.raises(rl.InputError, match=r"cannot make the folder file/\.cache/ridgeline"):
        rl.calibrate()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "missing/host.toml"}, "cannot write missing/host.toml"),
        ({"output": "."}, "cannot write"),
        ({"output": ""}, "cannot be a device file"),
        ({"output": "pipe"}, "cannot be a device file"),
        ({"seconds": float("nan")}, "seconds must be"),
        ({"device": "h100-sxm"}, "cannot calibrate 'h100-sxm'"),
    ],
)
def test_bad_options_are_refused_before_measuring(options, message):
    os.mkfifo("pipe")
    with pytest.raises(rl.InputError, match=message):
        rl.calibrate(**options, progress=pytest.fail)


def test_an_interruption_keeps_the_old_file():
    def interrupt(done):
        if done > 0:
            raise KeyboardInterrupt

    Path("host.toml").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        rl.calibrate("host.toml", progress=interrupt)
    assert os.listdir() == ["host.toml"] and Path("host.toml").read_text() == "old"


def test_the_command_shows_progress_on_a_terminal():
    screen, terminal = pty.openpty()
    command = ["ridgeline", "calibrate", "-o", "host.toml", "--seconds", "0"]
    text = subprocess.check_output(command, stderr=terminal, text=True)
    assert b"Calibrating [" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert "host.toml" in text and "cpu.gemm" in text and "Calibrating" not in text
    assert os.listdir() == ["host.toml"]
    assert predicted(DENSE, "host.toml") > 0


def test_arithmetic_follows_the_threads():
    device, subject = made_up(arithmetic=2), product(50, 200)
    alone = 2 * (2 * 50 * 200 * 200) / 10e9
    for threads, speed in [(1, 1), (2, 2), (4, 4), (9, 4)]:
        assert predicted(subject, device, threads) == pytest.approx(alone / speed)


def test_weights_come_from_the_level_that_holds_the_run():
    assert predicted(product(1, 256), made_up(weights=1)) == pytest.approx(4 * 256 * 256 / 1e9)
    device = made_up("cpu.elementwise", traffic=1)
    assert predicted(SUM, device, dims={"n": 50}) == pytest.approx(600 / 100e9)
    assert predicted(SUM, device, dims={"n": 50_000}) == pytest.approx(600_000 / 1e9)


def test_overlap_hides_part_of_the_shorter():
    computing, moving = 2 * 256 * 256 / 10e9, 4 * 256 * 256 / 1e9
    device = made_up(call_seconds=1e-5, arithmetic=1, weights=1, overlap=0.25)
    assert predicted(product(1, 256), device) == pytest.approx(1e-5 + moving + 0.75 * computing)


def test_a_program_costs_its_operators():
    subject = model("g (float[1000] x) => (float[1000] y) { t = Tanh(x) y = Sin(t) }")
    device = made_up("cpu.elementwise", arithmetic=1, program=1)
    assert predicted(subject, device) == pytest.approx(1000 * (100 + 7) / 10e9)


def test_a_kernel_that_was_not_timed_is_noted():
    rough = rl.explain(DENSE, device=made_up("cpu", call_seconds=1))
    assert rough["predicted_seconds"] == len(rough["steps"]) and "rough" in rough["prediction_note"]
    unknown = rl.explain(DENSE, device=made_up("cpu.conv"))
    assert unknown["predicted_seconds"] is None and "cpu.gemm" in unknown["prediction_note"]


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("overlap = 0", "overlap = 1.5", "overlap"),
        ("gflops = 10", "gflops = 0", "gflops"),
        ("traffic = 0", "traffic = nan", "traffic"),
        ("weights = 0", "wieghts = 0", "wieghts"),
        ("threads = 4", "threads = 1", "threads"),
        ("bytes = 100000", "bytes = 10", "bytes"),
        ("other = 7, ", "", "other"),
    ],
)
def test_a_faulty_file_is_refused_by_its_key(old, new, key):
    file = Path(made_up())
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(rl.InputError, match=rf"made-up\.toml.*{key}"):
        rl.explain(DENSE, device=str(file))


def test_peak_bytes_count_weights_as_they_are_packed():
    convolution = model(
        "g (float[1, 64, 6, 6] x) => (float[1, 64, 4, 4] y) { y = Conv(x, filters) }",
        filters=FILTERS,
    )
    report = rl.explain(convolution)
    assert report["weight_bytes"] == FILTERS.nbytes
    assert report["packed_weight_bytes"] == FILTERS.nbytes // 9 * 36  # Winograd's 6 x 6 positions.
    scratch = max(step["scratch_bytes"] for step in report["steps"])
    assert report["peak_bytes"] >= report["packed_weight_bytes"] + scratch + 4 * 64 * 16
    with pytest.raises(rl.ResourceError, match="the weights take"):
        rl.Session(convolution, memory_limit=report["packed_weight_bytes"] - 1)
    session = rl.Session(convolution, memory_limit=report["peak_bytes"])
    assert not session.run({"x": np.zeros((1, 64, 6, 6), np.float32)})["y"].any()
