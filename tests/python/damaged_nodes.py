"""ONNX's node tests with an attribute, a shape or some data changed to what no exporter writes."""

import copy
import random
from collections import defaultdict
from functools import cache

import numpy as np
from onnx import AttributeProto, helper, numpy_helper

from bench import conformance

INTEGERS = [0, 1, -1, 2, -2, 3, 5, -7, 33, 1000, 2**31 - 1, 2**31, -(2**31), 2**40, 2**48, 2**62]
INTEGERS += [2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, -1.0, 0.3, 7.5, 1e-40, 1e10, -1e10, 3e38, np.inf, -np.inf, np.nan]


@cache
def cases_by_operator():
    """The small cases of one node on plain tensors."""
    found = defaultdict(list)
    for case in conformance.cases():
        inputs = conformance.as_arrays(case.data_sets[0][0])
        plain = all(
            isinstance(x, np.ndarray) and x.dtype.kind in "fiub" and x.size < 5000 for x in inputs
        )
        if plain and len(case.model.graph.node) == 1:
            found[case.model.graph.node[0].op_type].append((case.model, inputs))
    return dict(found)


def _damage_attribute(attribute, draw):
    if attribute.type == AttributeProto.INT:
        attribute.i = draw.choice(INTEGERS)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = draw.choice(FLOATS)
    elif attribute.ints or attribute.floats:
        values, extremes = (
            (attribute.ints, INTEGERS) if attribute.ints else (attribute.floats, FLOATS)
        )
        change = draw.randrange(6)
        if change == 0:
            values.pop()
        elif change == 1:
            values[:] = [draw.choice(extremes)] * len(values)
        else:
            values[draw.randrange(len(values))] = draw.choice(extremes)


def _damaged_array(array, draw):
    shape = list(array.shape)
    change = draw.randrange(10)
    if change == 0:
        return array.astype(draw.choice(["f2", "f4", "f8", "i4", "i8", "u1", "?"]))
    if change == 1:
        return np.resize(array, shape[1:] if shape and draw.random() < 0.5 else [*shape, 1])
    if change < 5 and shape:
        shape[draw.randrange(len(shape))] = draw.choice([0, 0, 1, 2, 7])
        return np.resize(array, shape)
    array = array.copy()
    if array.size > 0:
        value = np.array(draw.choice(FLOATS if array.dtype.kind == "f" else INTEGERS))
        place = slice(None) if change == 5 else draw.randrange(array.size)
        array.reshape(-1)[place] = value.astype(array.dtype)
    return array


def damaged(operator, seed):
    """A model's bytes and its inputs. Each input is a constant, or has a fixed or an open shape."""
    draw = random.Random(f"{operator} {seed}")
    model, inputs = draw.choice(cases_by_operator()[operator])
    model, inputs = copy.deepcopy(model), list(inputs)
    graph = model.graph
    for _ in range(draw.choice([1, 1, 2, 3])):
        if graph.node[0].attribute and (not inputs or draw.random() < 0.5):
            _damage_attribute(draw.choice(graph.node[0].attribute), draw)
        elif inputs:
            index = draw.randrange(len(inputs))
            with np.errstate(all="ignore"):
                inputs[index] = _damaged_array(inputs[index], draw)
    feed = dict(zip([value.name for value in graph.input], inputs, strict=True))
    del graph.input[:]
    for name, array in list(feed.items()):
        form = draw.randrange(3)
        if form == 0:
            graph.initializer.append(numpy_helper.from_array(feed.pop(name), name))
        else:
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            shape = array.shape if form == 1 else [None] * array.ndim
            graph.input.append(helper.make_tensor_value_info(name, dtype, shape))
    return model.SerializeToString(), feed
