"""Layers that run band by band give what they give one after another.

A tiny cache makes these small tensors count as large.
"""

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.onnx_graph import Graph

X = normal(2, 8, 150, 11)
PADS = {"pads": [1, 1, 1, 1]}


def inverted_block(g, x):
    expand, depthwise, project = normal(24, 8, 1, 1), normal(24, 1, 3, 3), normal(8, 24, 1, 1)
    wide = g.op("Relu", g.op("Conv", x, expand))
    y = g.op("Add", g.op("Conv", g.op("Conv", wide, depthwise, group=24, **PADS), project), x)
    filtered = arithmetic.conv(
        np.maximum(arithmetic.conv(X, expand), 0), depthwise, group=24, **PADS
    )
    return y, arithmetic.conv(filtered, project) + X


def branches_that_join(g, x):
    first, second = normal(5, 8, 4, 1), normal(3, 13, 1, 1)
    late = {"pads": [0, 0, 3, 0]}
    pooled = g.op("MaxPool", x, kernel_shape=[3, 3], **PADS)
    y = g.op(
        "Conv",
        g.op("Concat", pooled, g.op("Conv", x, first, **late), axis=1),
        second,
        strides=[3, 1],
    )
    parts = [arithmetic.pool(np.nanmax, X, [3, 3], **PADS), arithmetic.conv(X, first, **late)]
    return y, arithmetic.conv(np.concatenate(parts, 1), second, strides=[3, 1])


def enlargements(g, x):
    weights, last = normal(8, 8, 3, 2), normal(2, 8, 1, 1)
    grown = g.op("ConvTranspose", x, weights, strides=[2, 1], pads=[1, 0, 0, 0])
    y = g.op("Conv", g.op("Resize", grown, "", np.float32([1, 1, 2, 2])), last, pads=[9, 0, 9, 0])
    value = arithmetic.conv_transpose(X, weights, strides=[2, 1], pads=[1, 0, 0, 0])
    return y, arithmetic.conv(value.repeat(2, 2).repeat(2, 3), last, pads=[9, 0, 9, 0])


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("network", [inverted_block, branches_that_join, enlargements])
def test_a_chain_of_layers(hexrun, network, threads):
    g = Graph()
    y, wanted = network(g, g.input(X))
    options = ["--device-option", "cpu.cache_kb=16", "--threads", threads, "--profile"]
    assert_close(hexrun.outputs(*g.save(hexrun, y), *options)[0], wanted)
    assert "bands" in [row["kernel"] for row in hexrun.report["profile"]]


def test_a_tensor_that_is_read_later_is_made_whole(hexrun):
    g = Graph()
    inner = g.op("Conv", g.input(X), normal(8, 8, 1, 1))
    y = g.op("Sub", g.op("Softmax", g.op("MaxPool", inner, kernel_shape=[1, 1]), axis=2), inner)
    value = arithmetic.conv(X, normal(8, 8, 1, 1))
    (got,) = hexrun.outputs(*g.save(hexrun, y), "--device-option", "cpu.cache_kb=16")
    assert_close(got, arithmetic.softmax(value, 2) - value)


@pytest.mark.parametrize("size", ["0", "12k", "-1", "99999"])
def test_a_cache_size_that_makes_no_sense(hexrun, size):
    g = Graph()
    options = g.save(hexrun, g.op("Relu", g.input(X)))
    assert "cache_kb" in hexrun.fails(2, *options, f"--device-option=cpu.cache_kb={size}")
