"""Subnormal constants are packed as 0, and the least normal ones are kept."""

import numpy as np
import pytest

from support.onnx_graph import Graph


@pytest.mark.parametrize("group", [1, 2])
def test_a_convolution(hexrun, group):
    least, subnormal = 2.0**-126, 2.0**-127
    x = np.full((1, group, 1, 1), 2.0**126, np.float32)
    w, b = np.float32([-least, subnormal]).reshape(2, 1, 1, 1), np.float32([0, subnormal])
    g = Graph()
    options = g.save(hexrun, g.op("Conv", g.input(x), w, b, group=group))
    assert hexrun.outputs(*options)[0].ravel().tolist() == [-1, 0]
    assert hexrun.outputs(*options, "--device", "ref")[0].ravel().tolist() == [-1, 0.5]
