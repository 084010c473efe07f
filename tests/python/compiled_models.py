"""A small network with every kind of weight, and helpers for the tests of compiled models."""

import numpy as np
import onnx
from small_models import floats, proto

# A plain table; merged, transposed and batched products; direct, grouped, depthwise and Winograd
# filters; and filters that absorb a scale. No count of columns fills its last panel.
NETWORK = proto(
    """g (int64[batch, n] ids, float[batch, 32, 6, ?] image)
        => (float[batch, n, 44] y, float[batch, 36, 6, ?] z) {
      x = Gather(table, ids)
      q = MatMul(x, wq) turned = Transpose(wk) k = MatMul(x, turned)
      kt = Transpose<perm = [0, 2, 1]>(k) scores = MatMul(q, kt) p = Softmax(scores)
      mixed = MatMul(p, x) y = MatMul(mixed, wo)
      a = Conv<pads = [1, 1, 1, 1]>(image, winograd) b = Relu(a)
      c = Conv<pads = [2, 3, 2, 3], group = 34>(b, depthwise)
      d = Conv<pads = [1, 0, 1, 0], group = 2>(c, grouped)
      e = Conv(d, scaled) z = Mul(e, scale)
    }""",
    table=floats(40, 32, seed=1),
    wq=floats(32, 35, seed=2) / 8,
    wk=floats(35, 32, seed=3) / 8,
    wo=floats(1, 32, 44, seed=4),
    winograd=floats(34, 32, 3, 3, seed=5) / 16,
    depthwise=floats(34, 1, 5, 7, seed=6),
    grouped=floats(38, 17, 3, 1, seed=7),
    scaled=floats(36, 38, 1, 1, seed=8),
    scale=floats(36, 1, 1, seed=9),
).SerializeToString()


def network_feed(batch=2, n=5, width=7):
    ids = np.random.default_rng(n).integers(40, size=(batch, n))
    return {"ids": ids, "image": floats(batch, 32, 6, width)}


def assert_same(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape)
        assert actual[name].tobytes() == array.tobytes(), name


def attribute(node, name):
    return next(each for each in node.attribute if each.name == name)


def edit(path, **attributes):
    """Sets attributes of the model's first node."""
    model = onnx.load(path)
    for name, value in attributes.items():
        attribute(model.graph.node[0], name).CopyFrom(onnx.helper.make_attribute(name, value))
    onnx.save(model, path)
