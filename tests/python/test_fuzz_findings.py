"""What the fuzzers found, each reduced to the smallest model that shows it."""

import numpy as np
import pytest
from sketch import Sketch


@pytest.mark.parametrize("order", [[2, 0, 3, 4, 1], [0, 1, 2, 3, 4], [4, 2, 0, 1, 3]])
def test_a_sum_over_several_empty_axes(order):
    g = Sketch()
    x = g.input(np.zeros((2, 1, 0, 0, 0), np.float32))
    total = g.ReduceSum(g.Transpose(g.Concat(x, x, axis=0), perm=order), [0, 3, 1, 2, 4])
    assert g.run(total)[0].tolist() == [[[[[0]]]]]
