"""What `ridgeline.onnxruntime` does that the real package cannot be asked about."""

import json
import os
import subprocess
import sys
import sysconfig
import textwrap
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import ridgeline as rl
import ridgeline.onnxruntime as ort
from onnxruntime_calls import FEED, X, options
from ridgeline.onnxruntime.capi import onnxruntime_pybind11_state as errors
from ridgeline.onnxruntime.transformers.io_binding_helper import TypeHelper
from small_models import DENSE, SUM, assert_dense, model, proto


def assert_runs(session):
    assert_dense(dict(zip("yz", session.run(None, FEED), strict=True)), X)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "model.v2.onnx"
    path.write_bytes(DENSE)
    return path


def test_options_reach_the_session():
    report = ort.InferenceSession(DENSE, options(ort, intra_op_num_threads=3)).ridgeline.explain()
    assert report["threads"] == 3
    unoptimized = options(ort, graph_optimization_level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    plans = [ort.InferenceSession(DENSE, each).ridgeline.explain() for each in (None, unoptimized)]
    assert plans[0]["plan_id"] == plans[1]["plan_id"]
    with pytest.raises(errors.RuntimeException, match="memory"):
        assert_runs(ort.InferenceSession(DENSE, options(ort, {"ridgeline.memory_limit": "8"})))


def test_a_session_gives_what_the_file_declares():
    declared = proto("main (float[n] x) => (float[rows] y) { y = Neg(x) }")
    declared.producer_name, declared.producer_version = "maker", "2.1"
    session = ort.InferenceSession(declared.SerializeToString()).ridgeline
    assert session.description == rl.ModelDescription("maker", "2.1", "", None, "", "main", "")
    assert (session.declared_outputs[0].shape, session.outputs[0].shape) == (("rows",), ("n",))


def test_the_global_pool_size_is_for_sessions_that_ask(request):
    request.addfinalizer(lambda: ort.set_global_thread_pool_sizes(0, 0))
    ort.set_global_thread_pool_sizes(5, 1)
    for own, threads in ((False, 5), (True, 3)):
        chosen = options(ort, use_per_session_threads=own, intra_op_num_threads=3)
        assert ort.InferenceSession(DENSE, chosen).ridgeline.explain()["threads"] == threads


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        ({"session.set_denormal_as_zero": "1"}, errors.NotImplemented, "changes results"),
        ({"optimization.enable_gelu_approximation": "1"}, errors.NotImplemented, "gelu"),
        ({"ridgeline.speed": "1"}, errors.InvalidArgument, "use 'ridgeline.device'"),
        ({"ridgeline.memory_limit": "1 GB"}, errors.InvalidArgument, "whole number"),
        ({"ridgeline.determinism": "often"}, errors.InvalidArgument, "often"),
    ],
)
def test_refused_entries(entries, error, message):
    with pytest.raises(error, match=message):
        ort.InferenceSession(DENSE, options(ort, entries))


def test_an_entry_that_is_off_is_accepted():
    assert_runs(ort.InferenceSession(DENSE, options(ort, {"session.set_denormal_as_zero": "0"})))


@pytest.mark.parametrize(
    "ask",
    [
        lambda: ort.SessionOptions().add_initializer("w", ort.OrtValue.ortvalue_from_numpy(X)),
        lambda: ort.SessionOptions().add_external_initializers(["w"], [None]),
        lambda: ort.SessionOptions().register_custom_ops_library("libops.so"),
        lambda: ort.SessionOptions().add_free_dimension_override_by_denotation("DATA_BATCH", 1),
        lambda: ort.RunOptions().add_active_adapter(None),
        lambda: ort.InferenceSession(DENSE, options(ort, optimized_model_filepath="a.onnx")),
        lambda: ort.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.INT4),
    ],
)
def test_refused_requests(ask):
    with pytest.raises(errors.NotImplemented, match="is not supported; "):
        ask()


def test_an_error_keeps_ridgelines_as_its_cause():
    with pytest.raises(errors.InvalidArgument, match="convert it to float32") as raised:
        ort.InferenceSession(DENSE).run(None, {"pixels": X.astype(np.float64)})
    assert isinstance(raised.value.__cause__, rl.InputError)


def test_a_context_model_beside_its_source(source):
    session = ort.InferenceSession(source, options(ort, {"ep.context_enable": "1"}))
    session.set_providers(["CPUExecutionProvider"])
    assert_runs(session)
    assert len(list(source.parent.glob("*.bin"))) == 1
    source.unlink()
    compiled = ort.InferenceSession(source.with_name("model.v2_ctx.onnx"))
    assert not compiled.ridgeline.placement.is_empty() and compiled.ridgeline.replanned is None
    assert compiled.get_modelmeta().graph_name == "g"
    assert [arg.shape for arg in compiled.get_outputs()] == [["batch", 4]] * 2
    assert_runs(compiled)


def test_an_embedded_context_from_bytes(tmp_path):
    path = tmp_path / "one.onnx"
    entries = {"ep.context_enable": "1", "ep.context_file_path": str(path)}
    with pytest.raises(errors.InvalidArgument, match="'0' or '1', not 'yes'"):
        ort.InferenceSession(DENSE, options(ort, {**entries, "ep.context_embed_mode": "yes"}))
    ort.InferenceSession(DENSE, options(ort, {**entries, "ep.context_embed_mode": "1"}))
    assert list(tmp_path.iterdir()) == [path]
    assert_runs(ort.InferenceSession(path.read_bytes()))


def test_terminate_stops_a_run_in_progress():
    endless = model(
        "g (float[1] x, bool go) => (float[1] y) { y = Loop(, go, x) <body = b"
        " (int64 i, bool c, float[1] v) => (bool d, float[1] w) { d = Identity(c) w = Neg(v) }> }"
    )
    session, run_options = ort.InferenceSession(endless), ort.RunOptions()
    threading.Timer(0.05, setattr, (run_options, "terminate", True)).start()
    with pytest.raises(errors.Fail):
        session.run(None, {"x": X[0, :1], "go": np.array(True)}, run_options)


def test_profile(tmp_path):
    prefix = str(tmp_path / "trace")
    profiled = options(ort, enable_profiling=True, profile_file_prefix=prefix)
    session = ort.InferenceSession(DENSE, profiled)
    assert_runs(session)
    events = json.loads(Path(session.end_profiling()).read_text())
    assert [event["name"] for event in events] == ["session_initialization", "model_run"]


def test_a_buffer_may_be_both_input_and_output():
    session, total = ort.InferenceSession(SUM), np.ones(5, np.float32)
    binding, value = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(total)
    binding.bind_ortvalue_input("a", value)
    binding.bind_ortvalue_input("b", value)
    binding.bind_ortvalue_output("y", value)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert total.tolist() == [8] * 5


def test_no_buffer_is_written_unless_all_fit():
    session, right, wrong = ort.InferenceSession(DENSE), np.zeros((3, 4), "f"), np.zeros(2, "f")
    binding = session.io_binding()
    binding.bind_cpu_input("pixels", X)
    binding.bind_output("y", "cpu", 0, np.float32, right.shape, right.ctypes.data)
    binding.bind_output("z", "cpu", 0, np.float32, wrong.shape, wrong.ctypes.data)
    with pytest.raises(RuntimeError, match=r"'z' is float32\[3, 4\], but its buffer is float32\[2"):
        session.run_with_iobinding(binding)
    assert not right.any() and not wrong.any()


@pytest.mark.parametrize(
    ("kind", "shape", "address", "message"),
    [
        (np.float32, [3, 8], 0, "null pointer"),
        (np.float32, [-1, 8], X.ctypes.data, "give every size"),
        (object, [3], X.ctypes.data, "as strings"),
    ],
    ids=["null", "negative", "objects"],
)
def test_bad_addresses(kind, shape, address, message):
    binding = ort.InferenceSession(DENSE).io_binding()
    with pytest.raises(RuntimeError, match=message):
        binding.bind_input("pixels", "cpu", 0, kind, shape, address)


def test_type_helper():
    session = ort.InferenceSession(DENSE)
    assert TypeHelper.get_input_type(session, "pixels") == "tensor(float)"
    assert TypeHelper.get_io_numpy_type_map(session) == dict.fromkeys(["pixels", *"yz"], np.float32)
    assert TypeHelper.ort_type_to_numpy_type("tensor(bool)") is bool
    for name in ("FLOAT", "DOUBLE", "UINT64", "STRING", "BFLOAT16", "FLOAT8E5M2FNUZ"):
        number = TypeHelper.ort_type_to_onnx_type(f"tensor({name.lower()})")
        assert number == getattr(onnx.TensorProto, name)
    with pytest.raises(ValueError, match="is none of"):
        TypeHelper.ort_type_to_numpy_type("float")


def run_script(script, *flags, **environment):
    variables = {**os.environ, **environment}
    command = [sys.executable, *flags, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


INSTALLED = """
    import importlib.metadata, importlib.util, sys, warnings
    import ridgeline.onnxruntime as ours
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not ours.is_installed()
        ours.install()
        ours.install()

    import onnxruntime
    import onnxruntime.capi._pybind_state as state
    from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
    assert onnxruntime is ours and ours.is_installed() and state.NoSuchFile is NoSuchFile
    assert importlib.util.find_spec("onnxruntime") and importlib.util.find_spec("onnxruntime.capi")
    assert importlib.util.find_spec("onnxruntime.training") is None
    assert importlib.metadata.version("onnxruntime").startswith("1.32.")
    assert len(list(importlib.metadata.distributions(name="onnxruntime"))) == 1
    assert not list(importlib.metadata.distributions(name="onnxruntime-gpu"))
    try:
        onnxruntime.InferenceSession("absent.onnx")
    except NoSuchFile as error:
        assert "Ridgeline" in str(error)
    else:
        raise AssertionError
"""
NOT_LOADED = """
    assert "onnxruntime_pybind11_state" not in open("/proc/self/maps").read()
"""


def test_install_without_the_real_package(tmp_path):
    for entry in Path(sysconfig.get_path("purelib")).glob("numpy*"):
        (tmp_path / entry.name).symlink_to(entry)
    more = """
    from onnxruntime.transformers.io_binding_helper import TypeHelper
    assert importlib.util.find_spec("onnxruntime.quantization") is None
    assert not hasattr(onnxruntime, "quantization")
    """
    folders = os.pathsep.join(map(str, (tmp_path, Path(rl.__file__).parents[1])))
    run_script(INSTALLED + more + NOT_LOADED, "-S", PYTHONPATH=folders)


def test_install_keeps_the_real_packages_tools():
    more = """
    from onnxruntime import quantization
    import onnxruntime.quantization.calibrate as calibrate
    assert quantization is sys.modules["onnxruntime.quantization"]
    assert calibrate.onnxruntime is ours
    """
    run_script(INSTALLED + more + NOT_LOADED)


def test_install_after_the_real_package_was_imported():
    run_script("""
    import warnings
    import onnxruntime as real
    import ridgeline.onnxruntime as ours
    with warnings.catch_warnings(record=True) as warned:
        ours.install()
    [warning] = warned
    assert warning.category is RuntimeWarning and "those of: __main__." in str(warning.message)

    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import SessionOptions
    assert onnxruntime is ours and SessionOptions is ours.SessionOptions
    assert real.SessionOptions is not SessionOptions and real.get_device() == "CPU"
    """)
