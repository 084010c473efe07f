"""The steps that a random graph is made of. Each adds a node or a pattern of a few."""

import math
from dataclasses import replace

import numpy as np
from random_graph import FUNCTION_ULPS

ANY = "ffffib"


def arithmetic(g):
    x = g.pick(kinds="ffffi")
    y = g.literal(g.choose([0, 1, 2, -1]), x) if g.chance(0.2) else g.partner(x)
    g.binary(
        g.choose(["Add", "Add", "Sub", "Mul", "Mul", "Min", "Max"]), *g.choose([(x, y), (y, x)])
    )


def activation(g, x=None):
    x = x or g.pick()
    op = g.choose(["Relu", "Abs", "Neg", "Clip", "Tanh", "Sigmoid", "Erf", "Sin", "Gelu", "Silu"])
    if op == "Clip":
        g.result(g.Clip(x.name, x.dtype.type(-0.25), x.dtype.type(0.5)), x, bound=0.5)
    elif op in ("Relu", "Abs", "Neg"):
        g.result(g.node(op, x.name), x)
    elif op == "Gelu":
        g.function(op, x, slope=1.2, approximate=g.choose(["none", "tanh"]))
    elif op == "Silu":
        g.binary("Mul", x, g.function("Sigmoid", x, bound=1))
    else:
        g.function(op, x, slope=1.2, bound=1)


def steep_function(g):
    x = g.pick()
    op = g.choose(["Sqrt", "Log", "Reciprocal", "Div", "Exp", "Pow"])
    if op == "Exp":
        g.function(op, g.function("Tanh", x, bound=1), slope=3, bound=3)
    elif op == "Pow":
        exponent = x.dtype.type(g.choose([1, 2, 3]))
        g.function(op, g.function("Tanh", x, bound=1), exponent, slope=3.5)
    else:
        positive = g.binary("Add", g.result(g.Abs(x.name), x), g.literal(1, x))
        if op == "Div":
            error = x.error + x.bound * positive.error
            g.result(g.Div(x.name, positive.name), x, 2, error=1.2 * error)
        else:
            g.function(op, positive, slope=1.2)


def select(g):
    x = g.pick(kinds="fffi", exact=True)
    y = g.partner(x, exact=True)
    name = g.node(g.choose(["Less", "LessOrEqual", "Greater", "Equal"]), x.name, y.name)
    shape = np.broadcast_shapes(x.shape, y.shape)
    test = g.result(name, x, shape=shape, dtype=np.dtype(bool), bound=1)
    if g.chance(0.4):
        test = g.binary(g.choose(["And", "Or", "Xor"]), test, g.partner(test))
    a = g.partner(test, g.float_type)
    b = g.partner(replace(a, shape=np.broadcast_shapes(a.shape, test.shape)))
    shape = np.broadcast_shapes(test.shape, a.shape, b.shape)
    bound, error = max(a.bound, b.bound), max(a.error, b.error)
    g.result(g.Where(test.name, a.name, b.name), a, shape=shape, bound=bound, error=error)


def convert(g):
    x = g.pick(kinds="ffib")
    exact = [] if x.error else ["int32", "int64", "bool"]
    g.cast(x, g.choose([g.float_type, g.float_type, "float64", "float16", *exact]))


def transpose(g):
    x = g.pick(range(1, 6), ANY)
    perm = g.rng.permutation(x.rank).tolist()
    g.result(g.Transpose(x.name, perm=perm), x, shape=[x.shape[axis] for axis in perm])


def reshape(g):
    x = g.pick(range(1, 5), ANY)
    axis = g.between(0, x.rank - 1)
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if g.chance(0.3):
        g.result(
            g.Flatten(x.name, axis=axis), x, shape=(math.prod(before), size * math.prod(after))
        )
        return
    if after and g.chance(0.5):
        middle, after = (size * after[0],), after[1:]
    else:
        part = g.choose([n for n in range(1, 9) if size % n == 0])
        middle = g.choose([(part, size // part), (size // part, part)])
    target = [*middle, *after]
    if math.prod(x.shape) and g.chance(0.7):
        target[g.between(0, len(middle) - 1)] = -1
    target = g.Concat(g.Shape(x.name, end=axis), target, axis=0)
    g.result(g.Reshape(x.name, target, allowzero=1), x, shape=before + middle + after)


def expand(g):
    x = g.pick(range(4), ANY)
    shape = [g.between(1, 3)] * g.between(0, 1) + [g.size() if n == 1 else n for n in x.shape]
    g.result(g.Expand(x.name, np.int64(shape)), x, shape=shape)


def resized(x, axis, *sizes):
    return x.shape[:axis] + sizes + x.shape[axis + 1 :]


def cut(g):
    x = g.pick(range(1, 6), ANY)
    axis = g.between(0, x.rank - 1)
    size, step = x.shape[axis], g.choose([1, 1, 2, 3, -1, -2])
    if g.symbolic and not size:
        # A session opens with symbols of at least 1, and such a slice can have a fixed size of 1.
        # It would refuse the empty weights that follow, which suit no call but the empty one.
        return
    start = g.between(0, size // 2)
    end = g.between(start + (not g.allows_empty), size + 2)
    if step < 0:
        start, end = -1 - start, -1 - end
    count = len(range(size)[start:end:step])
    g.result(g.Slice(x.name, [start], [end], [axis], [step]), x, shape=resized(x, axis, count))


def concat(g):
    x = g.pick(range(1, 6), ANY)
    axis = g.between(0, x.rank - 1)
    other = g.leaf(resized(x, axis, g.size()), x.dtype, constant=g.chance(0.3))
    parts = [x, *(g.choose([x, other]) for _ in range(g.between(0, 2)))][:: g.choose([1, -1])]
    shape = resized(x, axis, sum(part.shape[axis] for part in parts))
    name = g.Concat(*(part.name for part in parts), axis=axis)
    g.result(name, x, shape=shape, bound=max(x.bound, other.bound))


def pad(g, x=None):
    first = 2 if x else 0
    x = x or g.pick(range(1, 5))
    mode = g.choose(["constant", "constant", "edge", "reflect", "wrap"])
    limits = [2 if mode == "constant" else max(min(n - 1, 2), 0) for n in x.shape]
    pads = [g.between(0, n) * (axis >= first) for _ in range(2) for axis, n in enumerate(limits)]
    name = g.Pad(x.name, pads, x.dtype.type(g.choose([0, 0, 1])), mode=mode)
    shape = np.add(x.shape, pads[: x.rank]) + pads[x.rank :]
    return g.result(name, x, shape=shape, bound=max(x.bound, 1))


def gather(g):
    x = g.pick(range(1, 4), ANY)
    axis = g.between(0, x.rank - 1)
    size = x.shape[axis]
    if g.chance(0.2) or not size:
        indices = np.arange(size)
    else:
        indices = g.rng.integers(-size, size, g.shape(g.between(0, 2)))
    operand = g.choose([g.input, g.constant])(indices.astype(g.choose(["int32", "int64"])))
    g.result(g.Gather(x.name, operand, axis=axis), x, shape=resized(x, axis, *indices.shape))


def reduce(g):
    x = g.pick(range(1, 6), "fffffi")
    axes = g.rng.permutation(x.rank)[: g.between(1, x.rank)].tolist()
    count = math.prod(x.shape[axis] for axis in axes)
    op = g.choose(["Sum", "Max", "Min", *["Mean"] * 2 * x.is_float]) if count else "Sum"
    keep = g.between(0, 1)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keep or i not in axes]
    name = g.node(f"Reduce{op}", x.name, axes, keepdims=keep)
    gain = count if op == "Sum" else 1
    roundings = count * (op in ("Sum", "Mean"))
    g.result(name, x, roundings, shape=shape, bound=gain * x.bound, error=gain * x.error)


def softmax(g, x=None):
    axis = -1 if x else None
    x = x or g.pick(range(1, 6))
    axis = axis or g.choose([-1, g.between(0, x.rank - 1)])
    # An error in the exponents, rounding's too, is a relative error in the result.
    roundings = x.shape[axis] + FUNCTION_ULPS + 4 * x.bound
    return g.result(g.Softmax(x.name, axis=axis), x, roundings, bound=1, error=2.5 * x.error)


def norm(g):
    x = g.pick(range(1, 5))
    width = x.shape[-1]
    scale, bias = (g.leaf([width], x.dtype, constant=g.chance(0.8)).name for _ in range(2))
    # With an epsilon of 1 the slope is at most 1 in the root mean square of a row.
    if g.chance(0.4):
        name = g.LayerNormalization(x.name, scale, bias, epsilon=1.0)
    elif x.bound**2 * width < np.finfo(x.dtype).max:
        y = g.Sub(x.name, g.ReduceMean(x.name, [-1])) if g.chance(0.6) else x.name
        root = g.Sqrt(g.Add(g.ReduceMean(g.Mul(y, y), [-1]), x.dtype.type(1)))
        name = g.Add(g.Mul(g.Div(y, root), scale), bias)
    else:
        return
    peak = min(2 * x.bound, math.sqrt(width))
    roundings = (width + FUNCTION_ULPS) * (1 + x.bound)
    g.result(name, x, roundings, bound=peak + 1, error=2 * (1 + peak) * x.error)


def epilogue(g, y, bias_shape):
    if g.chance(0.7):
        y = g.binary("Add", y, g.leaf(bias_shape, y.dtype, constant=True))
    if g.chance(0.3):
        y = g.binary("Mul", y, g.leaf(bias_shape, y.dtype, constant=True))
    if g.chance(0.3):
        y = g.binary("Add", y, g.partner(y))
    if g.chance(0.4):
        activation(g, y)


def matmul(g):
    x = g.pick(range(1, 5))
    depth = x.shape[-1]
    for _ in range(g.choose([1, 1, 2, 3])):
        width = g.size()
        batch = tuple(g.choose([1, n]) for n in x.shape[:-2]) if g.chance(0.3) else ()
        w = g.leaf((*batch, depth, width), x.dtype, g.chance(0.7), bound=2 / max(depth, 1))
        if x.rank > 2 and not batch and g.chance(0.3):
            target = g.Concat(g.Shape(x.name, end=-1), [width], axis=0)
            name = g.Reshape(g.Gemm(g.Flatten(x.name, axis=-1), w.name), target, allowzero=1)
        else:
            name = g.MatMul(x.name, w.name)
        epilogue(g, g.product(name, x, w, depth, (*x.shape[:-1], width)), [width])


def attention(g):
    q = g.pick(range(2, 5))
    depth, keys, width = q.shape[-1], g.size(), g.size()
    batch = tuple(n if g.chance(0.8) else 1 for n in q.shape[:-2])
    k = g.leaf((*batch, keys, depth), q.dtype, bound=2 / max(depth, 1))
    v = g.leaf((*batch, keys, width), q.dtype)
    transposed = g.Transpose(k.name, perm=[*range(q.rank - 2), q.rank - 1, q.rank - 2])
    known = len(g.values)
    scores = g.product(g.MatMul(q.name, transposed), q, k, depth, (*q.shape[:-1], keys))
    scores = g.binary("Mul", scores, g.literal(1.5, q))
    if g.chance(0.6):
        scores = g.binary("Add", scores, g.partner(scores))
    if scores.shape[-1] != keys:
        return
    if g.chance(0.3) and keys >= scores.shape[-2]:
        visible = np.tri(*scores.shape[-2:], keys - scores.shape[-2], bool)
        scores = replace(scores, name=g.Where(visible, scores.name, q.dtype.type(-np.inf)))
    weights = softmax(g, scores)
    if g.chance(0.8):
        del g.values[known:]
    # The weights' error is relative, and they add up to 1.
    shape = (*np.broadcast_shapes(weights.shape[:-2], batch), weights.shape[-2], width)
    g.result(g.MatMul(weights.name, v.name), weights, keys + 1, shape=shape)


def window(g, x, ceil_mode=0):
    """Random attributes of a window over x, and the sizes that they give."""
    size, stride = g.choose([1, 2, 3, 3, 5]), g.choose([1, 1, 2])
    uniform = g.chance(0.6)
    kernel, strides, dilations, before, after, shape = ([] for _ in range(6))
    for n in x.shape[2:]:
        kernel.append(size if uniform else g.between(1, 4))
        strides.append(stride if uniform else g.between(1, 3))
        dilations.append(1 if uniform or n < 3 else g.between(1, 2))
        before.append(size // 2 if uniform else g.between(0, kernel[-1] - 1))
        after.append(size // 2 if uniform else g.between(0, kernel[-1] - 1))
        room = n + before[-1] + after[-1] - (kernel[-1] - 1) * dilations[-1] - 1
        if room < 0:
            kernel[-1], before[-1], after[-1], room = 1, 0, 0, n - 1
        count = room // strides[-1] + 1
        # A window that hangs over must still start inside.
        overhangs = room % strides[-1] > 0 and count * strides[-1] < n + before[-1]
        shape.append(count + (ceil_mode and overhangs))
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    return {**attributes, "pads": before + after}, shape


def image(g):
    x = g.pick([g.choose([3, 4, 4, 4, 5])])
    if 0 in x.shape[1:]:
        x = g.leaf((g.size(), *(g.between(1, 9) for _ in x.shape[1:])))
    return pad(g, x) if g.chance(0.15) else x


def conv(g):
    x = image(g)
    channels = x.shape[1]
    groups = g.choose([1, 1, channels, g.choose([n for n in (1, 2, 3, 4) if channels % n == 0])])
    filters = groups * (g.choose([1, 3, 8, 17, 33, 67]) if groups == 1 else g.choose([1, 1, 2, 5]))
    attributes, shape = window(g, x)
    filter_shape = (channels // groups, *attributes["kernel_shape"])
    terms = math.prod(filter_shape)
    w = g.leaf((filters, *filter_shape), x.dtype, g.chance(0.85), bound=2 / terms)
    name = g.Conv(x.name, w.name, group=groups, **attributes)
    y = g.product(name, x, w, terms, (x.shape[0], filters, *shape))
    epilogue(g, y, [filters] + [1] * len(shape))


def pool(g):
    x = image(g)
    op = g.choose(["MaxPool", "MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool"])
    if op == "GlobalAveragePool":
        attributes, shape, terms = {}, [1] * (x.rank - 2), math.prod(x.shape[2:])
    else:
        ceil_mode = g.between(0, 1)
        attributes, shape = window(g, x, ceil_mode)
        attributes["ceil_mode"] = ceil_mode
        terms = math.prod(attributes["kernel_shape"])
    if op == "AveragePool":
        attributes["count_include_pad"] = g.between(0, 1)
    name = g.node(op, x.name, **attributes)
    g.result(name, x, (terms + 1) * (op != "MaxPool"), shape=(*x.shape[:2], *shape))


ELEMENTWISE = [arithmetic, arithmetic, arithmetic, activation, steep_function, select, convert]
MOVES = [transpose, transpose, reshape, reshape, expand, cut, concat, pad, gather]
THEMES = [
    [*ELEMENTWISE, reduce],
    [*MOVES, arithmetic, activation, reduce],
    [matmul, matmul, attention, norm, softmax, arithmetic, transpose, reshape, cut],
    [conv, conv, conv, pool, arithmetic, activation, concat, transpose, cut, reduce],
    [*ELEMENTWISE, *MOVES, reduce, softmax, norm, matmul, attention, conv, pool],
]
