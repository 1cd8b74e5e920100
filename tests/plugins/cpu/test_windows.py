"""Convolutions and poolings, at sizes below, at and above the tiles."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

ONE = {"pads": [1, 1, 1, 1]}

CONVOLUTIONS = [
    *[((1, 5, 1, pixels), (17, 5, 1, 1), {}) for pixels in (1, 5, 6, 7, 13)],
    *[((1, 4, 5, 9), (channels, 4, 3, 3), ONE) for channels in (1, 7, 8, 16, 24, 67)],
    ((3, 3, 17, 20), (10, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
    ((2, 6, 9, 8), (9, 6, 3, 3), {}),
    ((2, 6, 9, 8), (9, 6, 1, 1), {"strides": [2, 3], "pads": [1, 0, 2, 1]}),
    ((1, 4, 8, 19), (9, 4, 3, 2), {"dilations": [2, 3], "pads": [0, 3, 2, 1]}),
    ((1, 2, 2, 2), (3, 2, 3, 3), {"pads": [5, 4, 4, 5]}),
    ((1, 2, 9, 1), (3, 2, 3, 1), {"pads": [1, 0, 1, 0]}),
    ((1, 12, 6, 7), (15, 4, 3, 3), {"group": 3, **ONE}),
    ((1, 4, 6, 7), (8, 1, 3, 3), {"group": 4, **ONE}),
    ((1, 300, 7, 7), (150, 300, 3, 3), ONE),
    ((1, 160, 40, 40), (230, 160, 1, 1), {}),
    ((2, 3, 40), (5, 3, 4), {"pads": [3, 0], "strides": [2]}),
    ((0, 3, 4, 4), (5, 3, 3, 3), ONE),
    *[((2, c, 7, 11), (c, 1, 3, 3), {"group": c, **ONE}) for c in (1, 3, 8, 21, 72)],
    ((1, 16, 11, 13), (16, 1, 5, 5), {"group": 16, "pads": [2, 1, 2, 3], "strides": [2, 2]}),
    ((1, 9, 3, 3), (9, 1, 3, 3), {"group": 9, "pads": [6] * 4, "dilations": [2, 2]}),
    ((1, 20, 9, 37), (20, 1, 5, 5), {"group": 20, "pads": [4, 5, 4, 2], "dilations": [2, 3]}),
    ((1, 20, 5, 7), (20, 1, 3, 3), {"group": 20, "pads": [12] * 4, "dilations": [12, 12]}),
]

TRANSPOSED = [
    ((2, 6, 5, 7), (6, 9, 4, 4), {"strides": [2, 2], **ONE}),
    ((1, 5, 4, 3), (5, 17, 2, 2), {"strides": [2, 2]}),
    ((1, 3, 4, 5), (3, 4, 3, 3), {"strides": [2, 2], "output_padding": [1, 1], **ONE}),
    ((1, 3, 4, 5), (3, 4, 2, 1), {"strides": [3, 4], "output_padding": [2, 0]}),
    ((1, 3, 4, 5), (3, 4, 3, 3), {"strides": [2, 3], "dilations": [2, 2], "pads": [3, 0, 1, 4]}),
    ((1, 3, 1, 1), (3, 4, 3, 3), {"strides": [4, 4], **ONE}),
    ((1, 6, 4, 5), (6, 2, 3, 3), {"group": 2}),
    ((1, 10, 4, 5), (10, 1, 4, 3), {"group": 10, "strides": [2, 4], **ONE}),
    ((2, 3, 9), (3, 2, 5), {"strides": [3], "pads": [2, 1]}),
]

POOLS = [
    ((2, 19, 9, 14), {"kernel_shape": [3, 3], "strides": [2, 2], **ONE}),
    ((1, 3, 8, 8), {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ((1, 8, 4, 9), {"kernel_shape": [5, 5], "pads": [2] * 4}),
    ((1, 8, 9, 9), {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 0, 0, 2]}),
    ((2, 5, 12), {"kernel_shape": [3], "pads": [1, 1]}),
]


@pytest.mark.parametrize(("shape", "filters", "attributes"), CONVOLUTIONS, ids=str)
def test_convolution(hexrun, shape, filters, attributes):
    x, w, bias = normal(*shape), normal(*filters), normal(filters[0])
    g = Graph()
    y = g.op("Conv", g.input(x), w, bias, **attributes)
    check(hexrun, g, {y: arithmetic.conv(x, w, bias, **attributes)})


@pytest.mark.parametrize(("shape", "filters", "attributes"), TRANSPOSED, ids=str)
def test_transposed_convolution_with_a_residual(hexrun, shape, filters, attributes):
    x, w, bias = normal(*shape), normal(*filters), normal(filters[1] * attributes.get("group", 1))
    wanted = arithmetic.conv_transpose(x, w, bias, **attributes)
    residual = normal(*wanted.shape, seed=1)
    g = Graph()
    y = g.op("Add", g.op("ConvTranspose", g.input(x), w, bias, **attributes), g.input(residual))
    check(hexrun, g, {y: wanted + residual})


@pytest.mark.parametrize(("shape", "attributes"), POOLS, ids=str)
def test_pooling(hexrun, shape, attributes):
    values = normal(*shape) - 3
    g = Graph(opset=19)
    x = g.input(values)
    expected = {
        g.op("MaxPool", x, **attributes): arithmetic.pool(np.nanmax, values, **attributes),
        g.op("AveragePool", x, **attributes): arithmetic.pool(np.nanmean, values, **attributes),
        g.op("AveragePool", x, count_include_pad=1, **attributes): arithmetic.pool(
            np.mean, values, fill=0, **attributes
        ),
    }
    check(hexrun, g, expected)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("size", [3, 5, 7])
def test_depthwise_rows_with_edges_and_a_partial_vector(hexrun, size, stride):
    x, w, b = normal(1, 19, 6, 45), normal(19, 1, 2, size), normal(19)
    attributes = {"group": 19, "strides": [1, stride], "pads": [3, size + 1, 0, 2]}
    g = Graph()
    y = g.op("Clip", g.op("Conv", g.input(x), w, b, **attributes), np.float32(-1), np.float32(2))
    check(hexrun, g, {y: np.clip(arithmetic.conv(x, w, b, **attributes), -1, 2)})


def test_ceil_mode_counts_no_cell_beyond_the_padding(hexrun):
    g = Graph()
    x = g.input(np.float32([[[3, 6, 9, 12]]]))
    y = g.op(
        "AveragePool",
        x,
        kernel_shape=[3],
        strides=[2],
        pads=[1, 1],
        ceil_mode=1,
        count_include_pad=1,
    )
    check(hexrun, g, {y: [[[(0 + 3 + 6) / 3, (6 + 9 + 12) / 3, (12 + 0) / 2]]]})


@pytest.mark.parametrize(
    ("mode", "size", "pads"),
    [("SAME_UPPER", 6, [0, 0, 1, 1]), ("SAME_LOWER", 6, [1, 1, 0, 0]), ("SAME_UPPER", 7, [1] * 4)],
)
def test_same_padding_follows_the_inputs_size(hexrun, mode, size, pads):
    x, w = normal(1, 2, size, size), normal(3, 2, 3, 3)
    g = Graph()
    y = g.op("Conv", g.input(x), w, auto_pad=mode, strides=[2, 2])
    check(hexrun, g, {y: arithmetic.conv(x, w, strides=[2, 2], pads=pads)})


def test_what_the_backend_declines_runs_on_ref(hexrun):
    x, w = normal(1, 2, 3, 3, 3, 3), normal(3, 2, 2, 2, 2, 2)
    g = Graph()
    y = g.op("Conv", g.input(x), w)
    check(hexrun, g, {y: arithmetic.conv(x, w)}, tuned=False)
    assert "three axes" in str(hexrun.json("explain", *g.save(hexrun, y))["nodes"])
