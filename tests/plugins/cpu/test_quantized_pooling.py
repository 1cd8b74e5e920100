"""Poolings go from bytes to bytes, and give what their operators would give one by one."""

import numpy as np
import pytest

from support import arithmetic
from support.devices import check, configurations, kernels
from support.onnx_graph import Graph

WINDOWS = [
    ((2, 37, 9, 11), {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}),
    ((1, 64, 12, 14), {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ((1, 600, 5, 7), {"kernel_shape": [3, 2], "strides": [1, 2], "pads": [1, 0, 0, 1]}),
    ((1, 16, 9, 40), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}),
    ((1, 19, 20, 21), {"kernel_shape": [16, 16], "strides": [2, 2]}),
    ((3, 20, 33), {"kernel_shape": [5], "strides": [2], "pads": [2, 1]}),
]
MAX_ONLY = [
    ((1, 17, 9, 11), {"kernel_shape": [2, 3], "dilations": [3, 2], "pads": [1, 1, 1, 1]}),
    ((1, 18, 5, 6, 7), {"kernel_shape": [2, 3, 2], "strides": [1, 2, 2]}),
    ((1, 16, 40, 41), {"kernel_shape": [36, 36]}),
]


def any_bytes(dtype, shape):
    return np.random.RandomState(0).randint(0, 256, shape).astype(dtype)


def between_grids(g, op, x, grids, **attributes):
    real = g.op("DequantizeLinear", g.input(x, fixed=True), *grids[0])
    return g.op("QuantizeLinear", g.op(op, real, **attributes), *grids[1])


def pools_bytes(hexrun, g, y):
    return {kernel for kernel, _ in kernels(hexrun, g, y)} <= {"copy", "pool"}


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("is_quantized", [False, True])
@pytest.mark.parametrize(("shape", "attributes"), WINDOWS + MAX_ONLY)
def test_a_maximum(hexrun, shape, attributes, is_quantized, dtype):
    x, g = any_bytes(dtype, shape), Graph()
    if is_quantized:
        y = between_grids(g, "MaxPool", x, [(np.float32(0.037), dtype(21))] * 2, **attributes)
    else:
        y = g.op("MaxPool", g.input(x), **attributes)
    check(hexrun, g, {y: arithmetic.pool(np.nanmax, np.float32(x), **attributes).astype(dtype)})
    assert pools_bytes(hexrun, g, y)


@pytest.mark.parametrize("channels", [1, 3, 15])
def test_a_maximum_of_few_channels(hexrun, channels):
    x, g = any_bytes(np.int8, (2, channels, 9, 40)), Graph()
    y = g.op("MaxPool", g.input(x), kernel_shape=[3, 2])
    check(hexrun, g, {y: np.int8(arithmetic.pool(np.nanmax, np.float32(x), [3, 2]))})


def test_a_maximum_onto_another_grid(hexrun):
    x, g = any_bytes(np.uint8, (1, 20, 6, 6)), Graph()
    grids = [(np.float32(1), np.uint8(128)), (np.float32(1), np.int8(0))]
    y = between_grids(g, "MaxPool", x, grids, kernel_shape=[2, 2])
    check(hexrun, g, {y: np.int8(arithmetic.pool(np.nanmax, np.float32(x), [2, 2]) - 128)})


def mean_in_floats(cells, axis):
    """Adds the taps in order, in fp32."""
    cells = np.float32(cells)
    count = np.float32(np.sum(~np.isnan(cells), axis))
    return np.nancumsum(cells, axis)[-1] * (1 / count)


@pytest.mark.parametrize("count_pads", [0, 1])
@pytest.mark.parametrize(
    "grids",
    [
        [(np.float32(0.037), np.uint8(21))] * 2,
        [(np.float32(0.1), np.int8(-7)), (np.float32(0.0123), np.uint8(100))],
    ],
)
@pytest.mark.parametrize(("shape", "attributes"), WINDOWS)
def test_an_average(hexrun, shape, attributes, grids, count_pads):
    """On one grid, an even window has many ties. The second pair of grids often saturates."""
    (scale, zero), (output_scale, output_zero) = grids
    x, g = any_bytes(zero.dtype, shape), Graph()
    y = between_grids(g, "AveragePool", x, grids, count_include_pad=count_pads, **attributes)
    real, fill = (np.float32(x) - zero) * scale, 0 if count_pads else np.nan
    mean = arithmetic.pool(mean_in_floats, real, **attributes, fill=fill)
    expected = np.clip(np.rint(mean / output_scale) + output_zero, 0, 255).astype(np.uint8)
    for way in configurations():
        (got,) = hexrun.outputs(*g.save(hexrun, y), *way)
        # The separate operators may add in another order, which decides a tie otherwise.
        assert np.abs(np.int32(got) - expected).max() <= ("--no-optimize" in way)
    assert pools_bytes(hexrun, g, y)


def test_the_layer_before_a_pooling_writes_bytes(hexrun):
    x = any_bytes(np.uint8, (1, 20, 8, 8))
    w = any_bytes(np.int8, (24, 20, 1, 1))
    g, grid = Graph(), (np.float32(1024), np.uint8(128))
    real_x = g.op("DequantizeLinear", g.input(x, fixed=True), np.float32(1), np.uint8(0))
    y = g.op("Conv", real_x, g.op("DequantizeLinear", w, np.float32(1), np.int8(0)))
    y = g.op("DequantizeLinear", g.op("QuantizeLinear", y, *grid), *grid)
    y = g.op("QuantizeLinear", g.op("MaxPool", y, kernel_shape=[2, 2]), *grid)
    layer = np.clip(np.rint(arithmetic.conv(np.int32(x), w) / 1024) + 128, 0, 255)
    check(hexrun, g, {y: np.uint8(arithmetic.pool(np.nanmax, layer, [2, 2]))})
    profile = hexrun.json("run", *g.save(hexrun, y), "--profile")["profile"]
    assert {output["dtype"] for row in profile for output in row["outputs"]} == {"u8"}


@pytest.mark.parametrize("shape", [(16, 16), (17, 45), (130, 70), (15, 200)])
def test_a_transpose_of_bytes(hexrun, shape):
    x, g = any_bytes(np.uint8, shape), Graph()
    check(hexrun, g, {g.op("Transpose", g.input(x)): x.T})
