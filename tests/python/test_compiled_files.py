"""Compiled models on disk: those that are wrong, and how they are replaced."""

import json
import os
import random
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest
import ridgeline as rl
from compiled_models import NETWORK, assert_same, edit, network_feed
from small_models import DENSE, floats, model, proto

FEED = {"x": floats(2, 512)}
GRAPH = "g (float[n, 512] x) => (float[n, 512] y) { y = MatMul(x, w) }"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def payload():
    return rl.compile(NETWORK, "m.onnx").payload


@pytest.fixture
def answers():
    """Of two sources, 0.onnx and 1.onnx."""
    for seed in range(2):
        Path(f"{seed}.onnx").write_bytes(model(GRAPH, w=floats(512, 512, seed=seed)))
    return [answer_of(f"{seed}.onnx") for seed in range(2)]


def answer_of(path):
    return rl.Session(path, replan=False).run(FEED)["y"].tobytes()


def refused(message, kind=rl.ModelError):
    with pytest.raises(kind, match=message) as caught:
        rl.Session("m.onnx")
    assert "m.onnx" in str(caught.value) or ".bin" in str(caught.value)


def ridgeline(*words, **options):
    return subprocess.run(
        ["ridgeline", *words], capture_output=True, text=True, check=False, **options
    )


def test_another_runtimes_context(payload):
    edit("m.onnx", source="QNNExecutionProvider")
    refused(
        "'QNNExecutionProvider', so the model was compiled for another runtime", rl.UnsupportedError
    )


def test_a_reference_with_no_primary(payload):
    edit("m.onnx", main_context=0)
    refused("a reference with no primary")


def test_a_missing_payload(payload):
    with pytest.raises(rl.ModelError, match="given as bytes cannot reach"):
        rl.Session(Path("m.onnx").read_bytes())
    payload.unlink()
    refused(f"{payload.name}' is missing, and must be copied along")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "cut short, with 0 of 64 bytes"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data + b"\n", "bytes after its end"),
        (lambda data: data[:40] + b"x" + data[41:], "corrupt .its header"),
        (lambda data: data[:-9] + b"\xff" * 9, "corrupt .its plan"),
        (lambda data: data[:64] + b"rot" + data[67:], "corrupt .the weights from byte 64"),
        (lambda data: b"\x7fELF" + data[4:], "not one of Ridgeline's"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: rl.compile(DENSE, "o.onnx").payload.read_bytes(), "belongs to another model"),
    ],
)
def test_a_wrong_payload(payload, damage, message):
    payload.write_bytes(damage(payload.read_bytes()))
    refused(message)


def test_a_newer_format(payload):
    data = payload.read_bytes()
    payload.write_bytes(data[:8] + b"\2" + data[9:])
    refused("format 2, from a newer release", rl.UnsupportedError)


def test_a_payload_must_be_inside_the_folder(payload):
    for location in payload.absolute(), f"../{Path.cwd().name}/{payload}":
        edit("m.onnx", ep_cache_context=str(location))
        refused("not a path inside the model's folder")
    # A subfolder will do, and so will a link to anywhere, as in a hub's cache.
    Path("sub").mkdir()
    Path("sub/link").symlink_to(payload.absolute())
    edit("m.onnx", ep_cache_context="sub/link")
    assert rl.Session("m.onnx").replanned is None


def test_an_original_is_not_read_until_it_is_needed():
    weight = floats(32, 32, 3, 3)
    source = model("g (float[1, 32, 8, 8] x) => (float[] y) { y = Conv(x, w) }", w=weight)
    payload = rl.compile(source, "m.onnx").payload
    assert weight.tobytes() in payload.read_bytes()
    payload.write_bytes(payload.read_bytes().replace(weight.tobytes(), (-weight).tobytes()))
    feed = {"x": floats(1, 32, 8, 8)}
    assert_same(rl.Session("m.onnx").run(feed), rl.Session(source).run(feed))
    with pytest.raises(rl.ModelError, match="corrupt"):
        rl.Session("m.onnx", optimize=False)


def test_opening_writes_nothing_and_needs_no_home(payload):
    before = {file: file.stat().st_mtime_ns for file in [Path(), *Path().iterdir()]}
    command = [shutil.which("ridgeline"), "bench", "m.onnx", "--no-replan", "--runs", "1"]
    assert subprocess.run(command, env={}, capture_output=True, check=True).stderr == b""
    assert before == {file: file.stat().st_mtime_ns for file in [Path(), *Path().iterdir()]}


def test_without_mmap_the_file_may_be_overwritten(payload):
    copied = rl.Session("m.onnx", mmap=False)
    payload.write_bytes(b"")
    for feed in network_feed(), network_feed(batch=0):
        assert_same(copied.run(feed), rl.Session(NETWORK).run(feed))


def test_weights_are_not_read_from_an_overwritten_file():
    unranked = model("g (float[] x) => (float[] y) { y = MatMul(x, w) }", w=floats(512, 512))
    payload = rl.compile(unranked, "m.onnx").payload
    session = rl.Session("m.onnx")
    payload.write_bytes(b"")
    with pytest.raises(rl.ModelError, match="overwritten while mapped"):
        session.run(FEED)


def test_no_file_of_the_source_is_overwritten():
    source = proto(GRAPH, w=floats(512, 512))
    onnx.save(source, "s.onnx", save_as_external_data=True, location="s.data")
    Path("link.onnx").symlink_to("s.onnx")
    os.link("s.onnx", "twin.onnx")
    payload = rl.compile("s.onnx", "m.onnx").payload
    before = {file: file.read_bytes() for file in Path().iterdir()}
    pairs = [
        ("s.onnx", name) for name in ("s.onnx", "./s.onnx", "link.onnx", "twin.onnx", "s.data")
    ]
    for source, destination in [*pairs, ("m.onnx", "m.onnx"), ("m.onnx", payload)]:
        with pytest.raises(rl.InputError, match="would overwrite the source"):
            rl.compile(source, destination)
    for destination, message in (".", "no regular file"), ("no/m.onnx", "cannot write no"):
        with pytest.raises(rl.InputError, match=message):
            rl.compile("s.onnx", destination)
    assert before == {file: file.read_bytes() for file in Path().iterdir()}

    # The source names the destination's old payload, which must therefore stay.
    shutil.copy("m.onnx", "copy.onnx")
    rl.compile("copy.onnx", "m.onnx", embed=True)
    assert answer_of("copy.onnx") == answer_of("m.onnx")


@pytest.mark.parametrize("name", ["previous.onnx", "m.onnx.bak", "m"])
def test_a_payload_stays_while_another_model_names_it(answers, name):
    rl.compile("0.onnx", "m.onnx")
    shutil.copy("m.onnx", name)
    os.mkfifo("pipe.onnx")
    unshared = rl.compile("1.onnx", "m.onnx").payload
    assert [answer_of(name), answer_of("m.onnx")] == answers
    rl.compile("1.onnx", "m.onnx", embed=True)
    assert not unshared.exists()


def test_a_private_model_stays_private(answers):
    rl.compile("0.onnx", "m.onnx")
    os.chmod("m.onnx", 0o600)
    result = rl.compile("1.onnx", "m.onnx")
    assert [path.stat().st_mode & 0o777 for path in (result.model, result.payload)] == [0o600] * 2


def test_explaining_for_a_gpu_does_not_advise_compiling_again(answers, caplog):
    rl.compile("0.onnx", "m.onnx")
    assert rl.explain("m.onnx", device="h100-sxm")["hardware_floor_seconds"] > 0
    assert not caplog.records


def test_a_link_finds_the_payload_beside_its_target(answers):
    for folder in "v1", "blobs", "live":
        Path(folder).mkdir()
    rl.compile("0.onnx", "v1/m.onnx")
    Path("live/current.onnx").symlink_to("../v1/m.onnx")
    assert answer_of("live/current.onnx") == answers[0]
    # As in a Hugging Face cache, where the payload has its name only beside the middle link.
    for index, file in enumerate(list(Path("v1").iterdir())):
        file.symlink_to(".." / file.rename(f"blobs/{index}"))
    assert answer_of("live/current.onnx") == answer_of("v1/m.onnx") == answers[0]


@pytest.mark.parametrize("embed", [False, True])
def test_a_running_session_outlives_its_files(answers, embed):
    rl.compile("0.onnx", "m.onnx", embed=embed)
    old = rl.Session("m.onnx")
    result = rl.compile("1.onnx", "m.onnx")
    assert set(Path().glob("m*")) == {result.model, result.payload}
    assert old.run(FEED)["y"].tobytes() == answers[0] and answer_of("m.onnx") == answers[1]
    assert old.run({"x": floats(0, 512)})["y"].shape == (0, 512)


@pytest.mark.parametrize("flags", [[], ["--embed"]])
def test_a_full_disk_leaves_the_old_model(answers, flags):
    rl.compile("0.onnx", "m.onnx")
    before = set(Path().iterdir())

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = ridgeline("compile", "1.onnx", "-o", "m.onnx", *flags, preexec_fn=limit)
    assert result.returncode == 1 and "free some space" in result.stderr
    assert set(Path().iterdir()) == before and answer_of("m.onnx") == answers[0]


def test_two_compilers_and_a_reader_at_once(answers):
    rl.compile("0.onnx", "m.onnx")
    with ThreadPoolExecutor(2) as pool:
        compilers = [pool.submit(rl.compile, f"{i % 2}.onnx", "m.onnx") for i in range(30)]
        while not all(compiler.done() for compiler in compilers):
            assert answer_of("m.onnx") in answers
    assert all(compiler.result() for compiler in compilers)
    assert answer_of("m.onnx") in answers and len(list(Path().iterdir())) == 4


def test_killed_at_fifty_random_moments(answers):
    def start(source, *flags):
        command = ["ridgeline", "compile", f"{source}.onnx", "-o", "m.onnx", *flags]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    began = time.monotonic()
    assert start(0).wait() == 0
    duration = time.monotonic() - began
    moments = random.Random(0)
    kills = 0
    while kills < 50:
        other = 1 - answers.index(answer_of("m.onnx"))
        compiler = start(other, *moments.choice([[], [], ["--embed"]]))
        time.sleep(moments.uniform(0, duration))
        compiler.kill()
        if compiler.wait() == 0:
            duration *= 0.9
        else:
            kills += 1
    assert answer_of("m.onnx") in answers
    assert start(0).wait() == 0 and not list(Path().glob(".partial*"))


def test_the_command(answers):
    text = ridgeline("compile", "0.onnx", "-o", "m.onnx", "--device", "cpu-baseline").stdout
    [payload] = Path().glob("*.bin")
    assert payload.name in text and "baseline" in text
    notice = ridgeline("bench", "m.onnx", "--runs", "1", "--no-mmap")
    assert notice.returncode == 0 and notice.stderr.count("planning the compiled model") == 1
    refusal = ridgeline("bench", "m.onnx", "--no-replan")
    assert refusal.returncode == 1 and "must be planned again" in refusal.stderr

    result = json.loads(ridgeline("compile", "m.onnx", "-o", "e.onnx", "--embed", "--json").stdout)
    assert (result["model"], result["payload"]) == ("e.onnx", None)
    assert result["bytes"] == Path("e.onnx").stat().st_size and answer_of("e.onnx") == answers[0]
    assert ridgeline("compile", "0.onnx").returncode == 2
