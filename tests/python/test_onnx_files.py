"""Files that are damaged, not ONNX at all, or valid in an unusual way."""

import gzip
import io
import json
import os
import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest
import ridgeline as rl
from onnx import TensorProto, helper, numpy_helper, parser

X = np.float32([1, -2])
WEIGHT = np.arange(3000, dtype=np.float32)  # Large enough to stay in the file.
LFS_POINTER = b"version https://git-lfs.example/spec/v1\noid sha256:0\nsize 9\n"


def parse(body, signature="(float[2] x) => (float[2] y)", functions="", opset=18, ir=10):
    header = f'<ir_version: {ir}, opset_import: ["": {opset}, "local": 1]>'
    return parser.parse_model(f"{header} g {signature} {{ {body} }} {functions}")


def function(text, opset=18):
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]> {text}\n'


def load(model, **options):
    return rl.Session(model.SerializeToString(), **options)


def node_names(model):
    return [
        name for step in load(model, optimize=False).explain()["steps"] for name in step["nodes"]
    ]


def with_weight(tensor):
    model = parse("y = Identity(w)", "() => (y)")
    model.graph.initializer.append(tensor)
    return model


def save_external(folder, location="w.bin", **entries):
    tensor = TensorProto(
        name="w", dims=WEIGHT.shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
    )
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path = folder / "model.onnx"
    path.write_bytes(with_weight(tensor).SerializeToString())
    return path


def zip_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return buffer.getvalue()


GOOD = with_weight(numpy_helper.from_array(WEIGHT, "w")).SerializeToString()
FOREIGN = {
    "is empty": b"",
    "truncated": GOOD[: len(GOOD) // 2],
    "no graph": GOOD[:2],
    "Git LFS pointer": LFS_POINTER,
    "HTML page": b"\n<!DOCTYPE html><html><body>Not found</body></html>",
    "zip archive, such as a PyTorch checkpoint": zip_archive(),
    "pickle, such as a PyTorch checkpoint": pickle.dumps({"weight": [1.0]}, protocol=2),
    "safetensors": struct.pack("<Q", 2) + b"{}",
    "GGUF": b"GGUF\3\0\0\0",
    "gzip": gzip.compress(GOOD),
    "JSON": json.dumps({"model_type": "bert"}).encode(),
    "looks like text": b"Entry not found",
    "not valid protobuf": b"\x0f\x00\x01",
}


@pytest.mark.parametrize("message", FOREIGN)
def test_a_file_that_is_not_onnx_is_described(tmp_path, message):
    path = tmp_path / "model.onnx"
    path.write_bytes(FOREIGN[message])
    with pytest.raises(rl.ModelError, match=rf"model\.onnx': .*{message}"):
        rl.Session(path)
    with pytest.raises(rl.ModelError, match=message):
        rl.Session(FOREIGN[message])


@pytest.mark.parametrize(
    ("message", "make"),
    [("no such file", str), ("is a directory", os.mkdir), ("not a regular file", os.mkfifo)],
)
def test_a_path_that_is_no_file(tmp_path, message, make):
    make(tmp_path / "model.onnx")
    with pytest.raises(rl.ModelError, match=rf"model\.onnx': .*{message}"):
        rl.Session(tmp_path / "model.onnx")


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("y = Abs(a) a = Neg(b) b = Exp(a)", rl.ModelError, "cycle: 'Neg_1' -> 'Exp_2' -> 'Neg_1'"),
        ("y = Add(x, y)", rl.ModelError, "cycle: 'Add_0' -> 'Add_0'"),
        ("y = Add(x, z)", rl.ModelError, "'Add_0' reads 'z', which no input"),
        ("z = Abs(x)", rl.ModelError, "defines the output 'y'"),
        ("y = Abs(x) y = Neg(x)", rl.ModelError, "'y' is defined twice"),
        ("y = Add(x)", rl.ModelError, "'Add_0'.*input 1 is missing"),
        ("y = Abs(x, x)", rl.ModelError, "'Abs_0'.*at most 1"),
        ("y, z = Abs(x)", rl.ModelError, "'Abs_0'.*2 outputs"),
        ("y = Softmax<axis=1>(x)", rl.ModelError, "'Softmax_0'.*axis 1 is out of range"),
        ("y = Softmax<axis=0.5>(x)", rl.ModelError, "'axis' must be an integer"),
        ("y = Relu<alpha=0.5>(x)", rl.UnsupportedError, "'Relu_0'.*attribute 'alpha'"),
        ("y = Cast<to=14>(x)", rl.UnsupportedError, "'Cast_0'.*complex64"),
        ("y = Gelu(x)", rl.UnsupportedError, "Gelu in opset 18, before 20"),
        (
            "a = ImageDecoder(x) b = ImageDecoder(a) y = local.Magic(b)",
            rl.UnsupportedError,
            r"ImageDecoder \(2 nodes, such as 'ImageDecoder_0'\), local.Magic \(node 'Magic_2'\)",
        ),
    ],
)
def test_a_bad_graph_is_explained(body, error, message):
    with pytest.raises(error, match=message):
        load(parse(body))


def test_opsets_outside_the_range():
    with pytest.raises(rl.UnsupportedError, match="opset 99"):
        load(parse("y = Abs(x)", opset=99))
    with pytest.raises(rl.UnsupportedError, match="Add in opset 6"):
        load(parse("y = Add(x, x)", opset=6))
    assert load(parse("y = Relu(x)", opset=6)).run({"x": X})["y"].tolist() == [1, 0]


def test_sparse_initializers_are_refused():
    model = parse("y = Abs(x)")
    model.graph.sparse_initializer.add(dims=[2])
    with pytest.raises(rl.UnsupportedError, match="sparse initializers"):
        load(model)


def test_outputs_ahead_of_an_unsupported_operator_can_be_run():
    session = load(parse("a = Neg(x) y = ImageDecoder(a)"), outputs=["a"])
    assert session.run({"x": X})["a"].tolist() == [-1, 2]


def test_nodes_are_sorted_and_get_names_of_their_own():
    model = parse("y = Neg(c) c = Exp(b) b = Abs(a) a = Neg(x)")
    for node, name in zip(model.graph.node, ["same", "same", "", "Abs_2"], strict=True):
        node.name = name
    assert node_names(model) == ["Abs_2", "Abs_2_1", "same_1", "same"]
    np.testing.assert_allclose(load(model).run({"x": X})["y"], -np.exp(np.abs(X)), rtol=1e-6)


def test_an_initializer_among_the_inputs_is_a_default_from_ir_4():
    signature = "(float[2] x, float[2] w = {10, 20}) => (float[2] y)"
    session = load(parse("y = Add(x, w)", signature, ir=4))
    assert session.run({"x": X, "w": X})["y"].tolist() == [2, -4]
    assert session.run({"x": X})["y"].tolist() == [11, 18]

    session = load(parse("y = Add(x, w)", signature, ir=3))
    assert session.run({"x": X})["y"].tolist() == [11, 18]
    with pytest.raises(rl.InputError, match="'w'"):
        session.run({"x": X, "w": X})


def test_unnamed_dimensions_are_symbols_of_their_own():
    model = parse("y = Abs(x)", "(float[a, b, c, d, 2] x) => (y)")
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[1].Clear()
    dims[2].dim_value = -1
    dims[3].dim_param = "?"
    assert load(model).inputs[0].shape == ("a", "x[1]", "x[2]", "x[3]", 2)


@pytest.mark.parametrize("size", [0, 3, 3000])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", "?bBhHiIqQefd")
def test_raw_and_typed_tensors(dtype, raw, size):
    values = (np.arange(size) % 200 - 2).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    tensor = helper.make_tensor("w", code, [size], values.tobytes() if raw else values, raw)
    np.testing.assert_array_equal(load(with_weight(tensor)).run({})["y"], values, strict=True)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [3], "raw_data": bytes(8)}, "needs 12 bytes of data, but it has 8"),
        ({"dims": [2**40], "float_data": [1]}, "but it has 4"),
        ({"dims": [2**40, 2**40]}, "past the limit"),
        ({"dims": [-1]}, "negative size"),
        ({"dims": [1] * 33, "float_data": [1]}, "rank of 33"),
    ],
)
def test_a_tensor_must_match_its_shape(fields, message):
    with pytest.raises(rl.ModelError, match=f"tensor 'w': .*{message}"):
        load(with_weight(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)))


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_in_a_subfolder(tmp_path, offset):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "w.bin").write_bytes(bytes(offset) + WEIGHT.tobytes() + b"more")
    path = save_external(tmp_path, "data/w.bin", offset=offset)
    np.testing.assert_array_equal(rl.Session(path).run({})["y"], WEIGHT)


def test_external_data_through_the_links_of_a_hub_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_external(blobs).rename(blobs / "1f")
    (blobs / "2e").write_bytes(WEIGHT.tobytes())
    (snapshot / "model.onnx").symlink_to("../../blobs/1f")
    (snapshot / "w.bin").symlink_to("../../blobs/2e")
    np.testing.assert_array_equal(rl.Session(snapshot / "model.onnx").run({})["y"], WEIGHT)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "absent.bin"}, r"absent\.bin' must be copied along.*no such file"),
        ({"location": "../w.bin"}, "not a path inside"),
        ({"location": "{folder}/w.bin"}, "not a path inside"),
        ({"location": ""}, "not a path inside"),
        ({"location": "pointer"}, "Git LFS pointer"),
        ({"offset": 4}, "has only 12000"),
        ({"offset": 2**64 - 1}, "has only 12000"),
        ({"offset": -1}, "not a number of bytes"),
        ({"length": 8}, "needs 12000 bytes"),
    ],
)
def test_bad_external_data_is_refused_on_opening(tmp_path, entries, message):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    (tmp_path / "pointer").write_bytes(LFS_POINTER)
    entries = {key: str(value).format(folder=tmp_path) for key, value in entries.items()}
    with pytest.raises(rl.ModelError, match=f"tensor 'w': .*{message}"):
        rl.Session(save_external(tmp_path, **entries))


def test_bytes_cannot_have_external_data(tmp_path):
    with pytest.raises(rl.ModelError, match="give the model's path"):
        rl.Session(save_external(tmp_path).read_bytes())


def test_functions_nest_and_pass_attributes_on():
    functions = function(
        "Outer <slope: float = 0.5> (a) => (b) { t = local.Inner<s: float = @slope>(a) b = Abs(t) }"
    ) + function("Inner <s> (a) => (t) { t = LeakyRelu<alpha: float = @s>(a) }")
    body = "p = local.Outer(x) q = local.Outer<slope=3.0>(x) r = local.Inner(x)"
    model = parse(body, "(float[2] x) => (p, q, r)", functions)
    results = list(load(model).run({"x": X}).values())
    np.testing.assert_allclose(results, [[1, 1], [1, 6], [1, -0.02]], rtol=1e-6)
    assert {"Outer_0/Inner_0/LeakyRelu_0", "Outer_1/Abs_1"} < set(node_names(model))


def test_a_function_may_return_its_input_and_have_some_left_out():
    functions = function("F (a, low) => (a, b, c) { b = Clip(a, low) c = Neg(b) }")
    model = parse('p, "", q = local.F(x)', "(float[2] x) => (p, q)", functions)
    np.testing.assert_array_equal(list(load(model).run({"x": X}).values()), [X, -X])


def test_a_function_keeps_its_values_apart_from_the_graphs():
    functions = function("F (a) => (b) { t = Neg(a) b = Add(t, t) }")
    model = parse('"F_1/t" = Abs(x) t = local.F(x) y = Add(t, "F_1/t")', functions=functions)
    assert load(model).run({"x": X})["y"].tolist() == [-1, 6]


@pytest.mark.parametrize(
    ("depth", "calls", "last", "message"),
    [
        (3, 1, "local.F0", "'F0' is recursive"),
        (100, 1, "Abs", "nest deeper"),
        (40, 2, "Abs", "limit of 1000000 nodes"),
    ],
)
def test_functions_without_end_are_refused(depth, calls, last, message):
    functions = ""
    for level in range(depth):
        callee = f"local.F{level + 1}" if level + 1 < depth else last
        body = " ".join(f"v{i + 1} = {callee}(v{i})" for i in range(calls))
        functions += function(f"F{level} (v0) => (v{calls}) {{ {body} }}")
    with pytest.raises(rl.ModelError, match=message):
        load(parse("y = local.F0(x)", functions=functions))


def test_a_model_saved_by_onnx_with_every_tensor_outside(tmp_path):
    model = parse("y = Add(x, w)")
    model.graph.initializer.append(numpy_helper.from_array(X, "w"))
    helper.set_model_props(model, {"labels": "a,b"})
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    session = rl.Session(tmp_path / "model.onnx")
    assert session.run({"x": X})["y"].tolist() == [2, -4]
    assert session.metadata == {"labels": "a,b"}
