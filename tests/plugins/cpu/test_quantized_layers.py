"""Quantised layers are exact on every instruction set, whatever the sizes of their numbers."""

import numpy as np
import pytest

from support import arithmetic
from support.devices import check, kernels
from support.onnx_graph import Graph


def activations(kind, *shape):
    """The kinds differ in how many products can share 16 bits."""
    random = np.random.RandomState(0)
    small = random.poisson(3, shape)
    return {
        "small": small,
        "outliers": np.where(random.random_sample(shape) < 0.02, 255, small),
        "any": random.randint(0, 256, shape),
        "largest": np.full(shape, 255),
    }[kind].astype(np.uint8)


def weights(limit, *shape):
    """Two outputs have the largest weights of each sign, which are the first to saturate."""
    w = np.random.RandomState(1).randint(-limit, limit, shape).astype(np.int8)
    w[0], w[1] = limit - 1, -limit
    return w


@pytest.mark.parametrize("limit", [64, 128])
@pytest.mark.parametrize("kind", ["small", "outliers", "any", "largest"])
def test_a_matmul(hexrun, kind, limit):
    a, b = activations(kind, 29, 203), weights(limit, 37, 203).T
    g = Graph()
    y = g.op("MatMulInteger", g.input(a), b, np.uint8(2))
    check(hexrun, g, {y: (np.int32(a) - 2) @ np.int32(b)}, tuned=False)


@pytest.mark.parametrize("zero", [0, 131])
@pytest.mark.parametrize("kind", ["outliers", "any"])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((21, 20, 1, 1), {}),
        ((21, 20, 3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ((20, 1, 3, 3), {"group": 20, "pads": [1, 1, 1, 1]}),
        ((20, 1, 5, 5), {"group": 20, "strides": [2, 2], "pads": [2, 2, 2, 2]}),
        ((20, 1, 3, 3), {"group": 20, "dilations": [2, 3], "pads": [2, 4, 2, 1]}),
    ],
)
def test_a_convolution_that_writes_bytes(hexrun, shape, attributes, kind, zero):
    """The scales are powers of two, so only the last rounding, to even, is inexact."""
    x, w = activations(kind, 2, 20, 11, 13), weights(128, *shape)
    bias = np.random.RandomState(2).randint(-999, 999, len(w)).astype(np.int32)
    scales = np.resize(np.float32([1 / 64, 1 / 256]), len(w))
    g = Graph()
    y = g.op(
        "QLinearConv",
        *(g.input(x), np.float32(1), np.uint8(zero)),
        *(w, scales, np.zeros(len(w), np.int8)),
        *(np.float32(4), np.uint8(100), bias),
        **attributes,
    )
    sums = arithmetic.conv(np.int32(x) - zero, w, bias, **attributes)
    steps = np.rint(sums * arithmetic.per_channel(scales, x) / 4)
    check(hexrun, g, {y: np.clip(steps + 100, 0, 255).astype(np.uint8)})
    assert not {"quantize", "dequantize"} & {kernel for kernel, _ in kernels(hexrun, g, y)}


@pytest.mark.parametrize("channels", [1, 2, 3, 7, 8, 15, 16])
def test_a_depthwise_convolution_of_few_channels(hexrun, channels):
    x, w = activations("any", 1, channels, 6, 11), weights(128, 16, 1, 3, 3)[-channels:]
    g = Graph()
    real_x = g.op("DequantizeLinear", g.input(x), np.float32(1), np.uint8(7))
    real_w = g.op("DequantizeLinear", w, np.float32(1), np.int8(0))
    y = g.op("Conv", real_x, real_w, group=channels)
    check(hexrun, g, {y: arithmetic.conv(np.int32(x) - 7, w, group=channels)})


def test_dynamic_quantisation_keeps_its_scales_and_bias_in_the_gemm(hexrun):
    """The input spans 0 to 255 / 16, so its scale is 1 / 16 and it is quantised exactly."""
    x = activations("outliers", 19, 96).astype(np.float32) / 16
    b, bias = weights(128, 40, 96).T, np.arange(40, dtype=np.float32)
    g = Graph()
    a, scale, zero = g.op("DynamicQuantizeLinear", g.input(x), outputs=3)
    sums = g.op("Cast", g.op("MatMulInteger", a, b, zero, np.int8(0)), to=1)
    y = g.op("Add", g.op("Mul", sums, g.op("Mul", scale, np.float32(0.25))), bias)
    check(hexrun, g, {y: np.float64(x) @ b / 4 + bias})


def on_grid(real, scale, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(real / scale) + zero, limits.min, limits.max).astype(zero.dtype)


@pytest.mark.parametrize("scales", [(0.1, 0.1, 0.2), (0.013, 0.07, 0.031)])
@pytest.mark.parametrize("zeros", [np.uint8([3, 200, 77]), np.int8([-128, 5, -9])])
@pytest.mark.parametrize("bounds", [None, (0, 6), (-1.03, 1000)])
@pytest.mark.parametrize("shape", [(256, 256), (256, 1), (1, 256)])
def test_a_sum_of_bytes_rounds_as_its_operators_do(hexrun, scales, zeros, bounds, shape):
    """It adds every two bytes. With the first scales, half the sums are within an ulp of a tie."""
    scales = np.float32(scales)
    rows, columns = np.indices((256, 256)).astype(zeros.dtype)
    terms = [rows, columns[: shape[0], : shape[1]].copy()]
    grids = list(zip(terms, scales, zeros, strict=False))
    g = Graph()
    y = g.op(
        "Add", *(g.op("DequantizeLinear", g.input(x), scale, zero) for x, scale, zero in grids)
    )
    real = sum((np.float32(x) - zero) * scale for x, scale, zero in grids)
    if bounds:
        y, real = g.op("Clip", y, *np.float32(bounds)), np.clip(real, *np.float32(bounds))
    y = g.op("QuantizeLinear", y, scales[2], zeros[2])
    check(hexrun, g, {y: on_grid(real, scales[2], zeros[2])})


@pytest.mark.parametrize("is_first", [False, True])
def test_a_residual_block_passes_only_bytes(hexrun, is_first):
    x, w = activations("any", 1, 20, 9, 11), weights(64, 20, 20, 1, 1)
    (one, half, step), zero = np.float32([1, 256, 512]), np.uint8(100)
    g = Graph()
    real_x = g.op("DequantizeLinear", g.input(x), one, zero)
    layer = g.op("Conv", real_x, g.op("DequantizeLinear", w, one, np.int8(0)))
    layer = g.op("DequantizeLinear", g.op("QuantizeLinear", layer, step, zero), step, zero)
    y = g.op("Add", *((layer, real_x) if is_first else (real_x, layer)))
    y = g.op("QuantizeLinear", y, half, zero)
    centred = np.int32(x) - 100
    sums = (np.int32(on_grid(arithmetic.conv(centred, w), step, zero)) - 100) * 512 + centred
    check(hexrun, g, {y: on_grid(sums, half, zero)})
    profile = hexrun.json("run", *g.save(hexrun, y), "--profile")["profile"]
    assert {output["dtype"] for row in profile for output in row["outputs"]} == {"u8"}
