"""More of `onnxruntime_calls`: those on `OrtValue` and `IOBinding`."""

import numpy as np
from onnx import TensorProto
from onnxruntime_calls import FEED, SCALAR, X, call, calls, dense
from small_models import model


def facts(value):
    return (
        (value.shape(), value.data_type(), value.element_type(), value.tensor_size_in_bytes()),
        (value.device_name(), value.has_value(), value.is_tensor()),
        (value.is_sparse_tensor(), value.is_tensor_sequence()),
    )


def wrapped(ort, arguments):
    value = ort.OrtValue.ortvalue_from_numpy(*arguments)
    return facts(value), value.numpy(), np.asarray(value)


calls(
    "value",
    wrapped,
    floats=[X],
    scalar=[np.array(3)],
    bools=[X > 0],
    empty=[X[:0]],
    strided=[X.T],
    list=[[1.0, 2.0]],
    on_cuda=[X, "cuda", 0],
    on_nothing=[X, "abacus", 0],
)

calls(
    "blank_value",
    lambda ort, arguments: facts(ort.OrtValue.ortvalue_from_shape_and_type(*arguments)),
    numpy_type=[(2, 3), np.float16],
    dtype=[[4], np.dtype("uint8")],
    onnx_type=[[2, 3], TensorProto.INT64],
)


@call
def value_with_onnx_type(ort):
    bits = np.arange(4, dtype=np.uint16)
    return facts(ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, TensorProto.BFLOAT16))


@call
def value_shares_memory(ort):
    x = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(x)
    x += 1
    seen = value.numpy().copy()
    value.update_inplace(-X)
    return value.data_ptr() == x.ctypes.data, seen, x


@call
def value_through_dlpack(ort):
    return np.from_dlpack(ort.OrtValue.from_dlpack(X.copy())).copy()


calls(
    "update",
    lambda ort, data: ort.OrtValue.ortvalue_from_numpy(X.copy()).update_inplace(data),
    size=X[0],
    list=X.tolist(),
)


@call
def value_in_a_feed(ort):
    return dense(ort).run(None, {"pixels": ort.OrtValue.ortvalue_from_numpy(X)})


@call
def run_with_values(ort):
    values = dense(ort).run_with_ort_values(None, {"pixels": ort.OrtValue.ortvalue_from_numpy(X)})
    return [(facts(value), value.numpy()) for value in values]


@call
def run_with_arrays_for_values(ort):
    dense(ort).run_with_ort_values(None, FEED)


def pointer(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


def bound(ort, bind):
    """`bind` gets a binding of the input, and returns the buffers that it binds as outputs."""
    session = dense(ort)
    binding = session.io_binding()
    binding.bind_cpu_input("pixels", X)
    buffers = bind(ort, binding)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    return buffers, binding.copy_outputs_to_cpu(), [facts(each) for each in binding.get_outputs()]


def allocated(*names):
    return lambda ort, binding: [binding.bind_output(name) for name in names]


def into(shape, dtype):
    def bind(ort, binding):
        buffer = np.zeros(shape, dtype)
        binding.bind_output("z", *pointer(buffer))
        return buffer

    return bind


def into_value(ort, binding):
    buffer = np.zeros((3, 4), np.float32)
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(buffer))
    return buffer


def after(step):
    return lambda ort, binding: (binding.bind_output("y"), step(ort, binding))


WIDE = X.astype(np.float64)
NEGATED = -X
calls(
    "binding",
    bound,
    allocated=allocated("z", "y"),
    rebound=allocated("z", "y", "z"),
    no_outputs=allocated(),
    unknown_output=allocated("w"),
    buffer=into((3, 4), np.float32),
    buffer_shape=into((4, 3), np.float32),
    buffer_type=into((3, 4), np.float64),
    buffer_without_shape=lambda ort, binding: binding.bind_output("y", buffer_ptr=X.ctypes.data),
    value=into_value,
    input_pointer=after(lambda ort, binding: binding.bind_input("pixels", *pointer(NEGATED))),
    input_onnx_type=after(
        lambda ort, binding: binding.bind_input(
            "pixels", "cpu", 0, TensorProto.FLOAT, [3, 8], NEGATED.ctypes.data
        )
    ),
    input_value=after(
        lambda ort, binding: binding.bind_ortvalue_input(
            "pixels", ort.OrtValue.ortvalue_from_numpy(NEGATED)
        )
    ),
    input_type=after(lambda ort, binding: binding.bind_input("pixels", *pointer(WIDE))),
    unknown_input=after(lambda ort, binding: binding.bind_cpu_input("x", X)),
    inputs_cleared=after(lambda ort, binding: binding.clear_binding_inputs()),
    outputs_cleared=after(lambda ort, binding: binding.clear_binding_outputs()),
)


@call
def binding_sees_later_writes(ort):
    session, rate, result = ort.InferenceSession(SCALAR), np.array(1), np.array(0)
    binding = ort.IOBinding(session)
    binding.bind_input("rate", *pointer(rate))
    binding.bind_output("y", *pointer(result))
    seen = []
    for rate[...] in (2, 5):
        session.run_with_iobinding(binding, ort.RunOptions())
        seen.append(int(result))
    return seen


@call
def binding_of_another_session(ort):
    other = dense(ort)
    dense(ort).run_with_iobinding(other.io_binding())


# Values that are not tensors of numbers.


def echoed(ort, case):
    declared, feed = case
    kinds = f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}"
    session = ort.InferenceSession(model(kinds))
    described = [(arg.type, arg.shape) for arg in session.get_inputs() + session.get_outputs()]
    return described, session.run(None, feed)


calls(
    "kind",
    echoed,
    strings=("string[n]", {"x": np.array(["a", "字"])}),
    string_objects=("string[n]", {"x": np.array(["a", ""], object)}),
    string_list=("string[n]", {"x": ["a", "bc"]}),
    sequence=("seq(float[n, 8])", {"x": [X, X[:1]]}),
    empty_sequence=("seq(float[n, 8])", {"x": []}),
    optional=("optional(float[n, 8])", {"x": X}),
    optional_none=("optional(float[n, 8])", {"x": None}),
    optional_sequence=("optional(seq(float[n, 8]))", {"x": [X]}),
)
