"""Calls, right and wrong, that `onnxruntime` and `ridgeline.onnxruntime` must answer alike.

Each takes either module. Those in CALLS run in an empty folder of their own.
"""

import importlib
import queue
from pathlib import Path

import numpy as np
import onnx
from small_models import DENSE, EMBEDDING, RESHAPE, SUM, WEIGHT, floats, model, proto

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
X = floats(3, 8)
FEED = {"pixels": X}
CALLS = {}

SCALAR = model("g (int64 rate) => (int64 y) { y = Add(rate, rate) }")
DEFAULTED = model(
    "g (float[n, 8] x, float[8, 4] w) => (float[n, 4] y) { y = MatMul(x, w) }", w=WEIGHT
)
UNUSED = model("g (float[n] x, float[n] spare) => (float[n] y) { y = Neg(x) }")
PRODUCT = model("g (float[m, k] a, float[l, n] b) => (float[m, n] y) { y = MatMul(a, b) }")


def call(function):
    CALLS[function.__name__] = function
    return function


def calls(group, act, **arguments):
    for name, argument in arguments.items():
        CALLS[f"{group}_{name}"] = lambda ort, argument=argument: act(ort, argument)


def saved(content, name="model.onnx"):
    Path(name).write_bytes(content)
    return name


def edited(content, edit):
    changed = onnx.load_from_string(content)
    edit(changed)
    return changed.SerializeToString()


def identity(kind):
    return model(f"g ({kind}[n] x) => ({kind}[n] y) {{ y = Identity(x) }}")


def dense(ort, *arguments, **keywords):
    return ort.InferenceSession(DENSE, *arguments, **keywords)


def options(ort, entries=(), **attributes):
    made = ort.SessionOptions()
    for key, value in dict(entries).items():
        made.add_session_config_entry(key, value)
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def public_values(thing):
    values = {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}
    return {name: value for name, value in values.items() if not callable(value)}


# Opening a model.


def opened(ort, source):
    session = ort.InferenceSession(source())
    return session._model_path, session._model_bytes, session.run(None, FEED)


def with_external_data(kept):
    onnx.save(
        onnx.load_from_string(DENSE),
        "model.onnx",
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    if not kept:
        Path("weights").unlink()
    return "model.onnx"


calls(
    "open",
    opened,
    bytes=lambda: DENSE,
    text_path=lambda: saved(DENSE),
    path=lambda: Path(saved(DENSE, "modèle 1.onnx")),
    external_data=lambda: with_external_data(kept=True),
    external_data_lost=lambda: with_external_data(kept=False),
    missing=lambda: "absent.onnx",
    folder=lambda: ".",
    number=lambda: 3,
    bytearray=lambda: bytearray(DENSE),
    proto=lambda: onnx.load_from_string(DENSE),
    no_bytes=lambda: b"",
    empty_file=lambda: saved(b""),
    junk_bytes=lambda: b"\xff" * 40,
    junk_file=lambda: saved(b"\xff" * 40),
    lfs_pointer=lambda: saved(b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
    truncated=lambda: saved(DENSE[:-60]),
    future_opset=lambda: edited(DENSE, lambda m: setattr(m.opset_import[0], "version", 99)),
    unknown_operator=lambda: model("g (float[n] x) => (float[n] y) { y = Nonesuch(x) }"),
    undefined_value=lambda: model("g (float[n] x) => (float[n] y) { y = Add(x, ghost) }"),
    mixed_types=lambda: model("g (float[n] x, int64[n] i) => (float[n] y) { y = Add(x, i) }"),
    wrong_sizes=lambda: model("g (float[2] a, float[3] b) => (float[3] y) { y = Add(a, b) }"),
)


@call
def subclass(ort):
    class Pickable(ort.InferenceSession):
        def __init__(self, path, **keywords):
            super().__init__(path, **keywords)
            self.model_path = path

    session = Pickable(saved(DENSE), providers=[CUDA, CPU], unheard_of=1)
    return session._providers, session._provider_options, session.run(["z"], FEED)


# What a session says of its model.


def described(ort, content):
    session = ort.InferenceSession(content)
    groups = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(arg.name, arg.type, arg.shape, str(arg)) for arg in group] for group in groups]


def forget_output_type(changed):
    changed.graph.output[0].ClearField("type")


def forget_shapes(changed):
    for value in (*changed.graph.input, *changed.graph.output):
        value.type.tensor_type.ClearField("shape")


def rename_dimension(changed):
    changed.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "past + 1"


calls(
    "signature",
    described,
    dense=DENSE,
    scalar=SCALAR,
    defaulted=DEFAULTED,
    unused=UNUSED,
    unnamed=RESHAPE,
    unnamed_input=model("g (float[?, 2] x) => (float[?, 2] y) { y = Neg(x) }"),
    output_renames=model("g (float[n, 2] x) => (float[rows, columns] y) { y = Neg(x) }"),
    output_unnamed=model("g (float[n, 2] x) => (float[?, ?] y) { y = Neg(x) }"),
    computed=model("g (float[n] x) => (float[?] y) { y = Concat <axis = 0> (x, x) }"),
    data_sized=model("g (float[n] x) => (int64[1, ?] y) { y = NonZero(x) }"),
    undeclared=edited(DENSE, forget_output_type),
    rankless=edited(SUM, forget_shapes),
    expression=edited(DENSE, rename_dimension),
)


@call
def metadata(ort):
    described = proto("main (float[n] x) => (float[n] y) { y = Neg(x) }")
    described.producer_name, described.domain, described.model_version = "maker", "org.example", 7
    described.doc_string, described.graph.doc_string = "Of the model", "Of the gräph"
    onnx.helper.set_model_props(described, {"character": "a\n字", "empty": ""})
    return public_values(ort.InferenceSession(described.SerializeToString()).get_modelmeta())


@call
def metadata_left_out(ort):
    return public_values(dense(ort).get_modelmeta())


# Running.


def round_trip(ort, kinds):
    session = ort.InferenceSession(identity(kinds[0]))
    return session.get_inputs()[0].type, session.run(None, {"x": np.array([0, 1], kinds[1])})


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
calls(
    "type",
    round_trip,
    float=("float", "float32"),
    double=("double", "float64"),
    **{kind: (kind, kind) for kind in ("float16", "bool", *INTEGERS)},
)

calls(
    "outputs",
    lambda ort, names: dense(ort).run(names, FEED),
    all=None,
    none=[],
    one=["z"],
    reversed=["z", "y"],
    twice=["y", "y"],
    tuple=("y",),
    unknown=["w"],
    intermediate=["product"],
    text="y",
    numbers=[0],
)

calls(
    "feed",
    lambda ort, feed: dense(ort).run(None, feed),
    empty={},
    misnamed={"x": X},
    extra={"pixels": X, "more": X},
    double={"pixels": X.astype(np.float64)},
    rank={"pixels": X[0]},
    size={"pixels": X[:, :5]},
    no_rows={"pixels": X[:0]},
    strided={"pixels": floats(8, 6).T[::2]},
    broadcast={"pixels": np.broadcast_to(X[0], (2, 8))},
    lists={"pixels": X.tolist()},
    lists_of_integers={"pixels": [list(range(8))]},
    list_of_rows={"pixels": list(X)},
    ragged={"pixels": [[1.0] * 8, [1.0]]},
    none={"pixels": None},
    text={"pixels": "eight"},
    number={"pixels": 1.0},
    not_a_dict=[X],
)

calls(
    "run",
    lambda ort, case: ort.InferenceSession(case[0]).run(None, case[1]),
    scalar=(SCALAR, {"rate": np.array(8000)}),
    numpy_scalar=(SCALAR, {"rate": np.int64(8000)}),
    python_scalar=(SCALAR, {"rate": 8000}),
    default=(DEFAULTED, {"x": X}),
    overridden=(DEFAULTED, {"x": X, "w": -WEIGHT}),
    unused_left_out=(UNUSED, {"x": X[0]}),
    one_name_two_sizes=(SUM, {"a": X[0], "b": X[0, :1]}),
    no_broadcast=(SUM, {"a": X[0], "b": X[0, :3]}),
    no_product=(PRODUCT, {"a": X, "b": X}),
    index_outside=(EMBEDDING, {"ids": np.array([[10]])}),
    no_reshape=(RESHAPE, {"x": X[0], "shape": np.array([3, 3])}),
)


@call
def outputs_belong_to_the_caller(ort):
    session, x = ort.InferenceSession(identity("float")), np.ones(3, np.float32)
    [kept] = session.run(None, {"x": x})
    session.run(None, {"x": x + 1})
    del session
    kept += 2
    return x, kept, kept.flags.c_contiguous


@call
def run_by_keywords(ort):
    return dense(ort).run(output_names=["y"], input_feed=FEED, run_options=ort.RunOptions())


@call
def run_with_other_options(ort):
    return dense(ort).run(None, FEED, ort.SessionOptions())


def terminated(ort, states):
    run_options = ort.RunOptions()
    for state in states:
        run_options.terminate = state
    return run_options.terminate, dense(ort).run(None, FEED, run_options)


calls("terminate", terminated, set=[True], cleared=[True, False])


def run_in_background(ort, feed):
    answers = queue.Queue()
    session = dense(ort, options(ort, intra_op_num_threads=2))
    session.run_async(None, feed, lambda *answer: answers.put(answer), "mine")
    outputs, user_data, error = answers.get(timeout=60)
    return outputs, user_data, bool(error)


calls("async", run_in_background, right=FEED, wrong={"pixels": X[0]}, missing={})


# Providers.


def provided(ort, keywords):
    session = dense(ort, **keywords)
    return session.get_providers(), session.get_provider_options(), session.run(["y"], FEED)


PROVIDER_ARGUMENTS = {
    "default": {},
    "empty": {"providers": []},
    "cpu": {"providers": [CPU]},
    "pair": {"providers": [(CPU, {"arena_extend_strategy": "kSameAsRequested"})]},
    "apart": {"providers": [CPU], "provider_options": [{}]},
    "cuda_then_cpu": {"providers": [(CUDA, {"device_id": 0}), CPU]},
    "cuda_alone": {"providers": [CUDA]},
    "twice": {"providers": [CPU, CPU]},
    "unheard_of": {"providers": ["Nonesuch"]},
    "set": {"providers": {CPU}},
    "number": {"providers": [3]},
    "lengths": {"providers": [CPU], "provider_options": [{}, {}]},
    "pair_and_options": {"providers": [(CPU, {})], "provider_options": [{}]},
    "options_not_dicts": {"providers": [CPU], "provider_options": ["fast"]},
}
calls("providers", provided, **PROVIDER_ARGUMENTS)
calls(
    "providers_strictly",
    lambda ort, keywords: provided(ort, {**keywords, "enable_fallback": 0}),
    **PROVIDER_ARGUMENTS,
)


@call
def set_providers(ort):
    session = dense(ort)
    session.disable_fallback()
    session.set_providers([CUDA, CPU], [{}, {}])
    return session.get_providers(), session.run(None, FEED)


@call
def set_wrong_providers(ort):
    dense(ort).set_providers([3])


@call
def module_functions(ort):
    quiet = ort.set_default_logger_severity(3), ort.disable_telemetry_events()
    assert CPU in ort.get_available_providers()
    assert ort.get_version_string() == ort.__version__
    return quiet, ort.get_device(), ort.get_all_providers()[-1], ort.__version__.split(".")[:2]


@call
def wrong_severity(ort):
    ort.set_default_logger_severity(9)


@call
def exception_classes(ort):
    state = importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")
    classes = [each for each in vars(state).values() if isinstance(each, type)]
    return sorted(each.__name__ for each in classes if issubclass(each, Exception))


# Options.

calls(
    "defaults",
    lambda ort, name: public_values(getattr(ort, name)()),
    session="SessionOptions",
    run="RunOptions",
)
calls(
    "members",
    lambda ort, name: {
        key: (int(member), str(member)) for key, member in getattr(ort, name).__members__.items()
    },
    levels="GraphOptimizationLevel",
    modes="ExecutionMode",
    orders="ExecutionOrder",
)


def configured(ort, make):
    session = dense(ort, make(ort))
    return public_values(session.get_session_options()), session.run(None, FEED)


calls(
    "options",
    configured,
    none=lambda ort: None,
    threads=lambda ort: options(ort, intra_op_num_threads=1, inter_op_num_threads=3),
    negative_threads=lambda ort: options(ort, intra_op_num_threads=-1),
    numpy_threads=lambda ort: options(ort, intra_op_num_threads=np.int64(1)),
    text_threads=lambda ort: options(ort, intra_op_num_threads="2"),
    float_threads=lambda ort: options(ort, intra_op_num_threads=1.5),
    memory=lambda ort: options(ort, enable_cpu_mem_arena=False, enable_mem_pattern=0),
    logging=lambda ort: options(ort, log_severity_level=4, logid="mine"),
    deterministic=lambda ort: options(ort, use_deterministic_compute=True),
    unoptimized=lambda ort: options(
        ort, graph_optimization_level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    ),
    text_level=lambda ort: options(ort, graph_optimization_level="all"),
    number_level=lambda ort: options(ort, graph_optimization_level=1),
    misspelt=lambda ort: options(ort, intra_op_threads=1),
    spinning=lambda ort: options(ort, {"session.intra_op.allow_spinning": "0", "my.key": "1"}),
    number_entry=lambda ort: options(ort, {"session.intra_op.allow_spinning": 0}),
    no_cpu_fallback=lambda ort: options(ort, {"session.disable_cpu_ep_fallback": "1"}),
    a_dict=lambda ort: {"intra_op_num_threads": 1},
)


@call
def options_subclass(ort):
    class Labelled(ort.SessionOptions):
        pass

    labelled = Labelled()
    labelled.label = "mine"
    return labelled.label, dense(ort, labelled).run(None, FEED)


calls(
    "session_entry",
    lambda ort, key: options(ort, {"a.b": "c"}).get_session_config_entry(key),
    known="a.b",
    unknown="a.c",
)


def run_entry(ort, key):
    run_options = ort.RunOptions()
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return run_options.get_run_config_entry(key), dense(ort).run(None, FEED, run_options)


calls("run_entry", run_entry, known="memory.enable_memory_arena_shrinkage", unknown="a")


def with_batch_fixed(ort, size):
    fixed = ort.SessionOptions()
    fixed.add_free_dimension_override_by_name("batch", size)
    session = dense(ort, fixed)
    shapes = [arg.shape for arg in (*session.get_inputs(), *session.get_outputs())]
    return shapes, session.run(None, FEED)


calls("fixed_batch", with_batch_fixed, kept=3, broken=2)


@call
def no_profile(ort):
    return dense(ort).end_profiling()


@call
def context_of_bytes_needs_a_path(ort):
    dense(ort, options(ort, {"ep.context_enable": "1"}))


@call
def context_is_not_overwritten(ort):
    saved(b"precious", "model_ctx.onnx")
    ort.InferenceSession(saved(DENSE), options(ort, {"ep.context_enable": "1"}))
