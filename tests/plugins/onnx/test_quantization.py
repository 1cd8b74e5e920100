"""Quantised operators in every form, against integer arithmetic."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph
from support.quantized import integers, quantize, real


@pytest.mark.parametrize("zero", [np.uint8(3), np.int8(-3)])
def test_halves_go_to_even_and_the_ends_saturate(hexrun, zero):
    values = np.float32([-np.inf, -1e9, -5, -3, -1, 0, 1, 3, 5, 1e9, np.inf, np.nan])
    g = Graph()
    stored = g.op("QuantizeLinear", g.input(values), np.float32(2), zero)
    wanted = quantize(np.nan_to_num(values, nan=-1e9), 2, zero)
    restored = g.op("DequantizeLinear", stored, np.float32(2), zero)
    check(hexrun, g, {stored: wanted, restored: real(wanted, 2, zero)})


def test_scales_along_an_axis_and_in_blocks(hexrun):
    stored, scales, zeros = integers(np.int8, 2, 5), np.float32([2, 3]), np.int8([1, -1])
    blocks = np.float32([[1, 2, 3], [4, 5, 6]])
    g = Graph(21)
    x = g.input(stored)
    expected = {
        g.op("DequantizeLinear", x, scales, zeros, axis=0): real(stored.T, scales, zeros).T,
        g.op("DequantizeLinear", x, blocks, block_size=2): stored * blocks[:, [0, 0, 1, 1, 2]],
    }
    check(hexrun, g, expected, tuned=False)


# Scales that are powers of two keep every product exact, so no result is a near tie.
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize(
    ("x_zero", "w_type", "w_zeros"),
    [(np.uint8(37), np.int8, 0), (np.int8(-5), np.int8, 0), (np.uint8(200), np.uint8, 1)],
)
@pytest.mark.parametrize(
    ("channels", "filters", "attributes"),
    [
        (3, (19, 3, 3, 3), {"pads": [1, 2, 1, 0], "strides": [2, 1]}),
        (18, (40, 18, 1, 1), {}),
        (10, (6, 5, 2, 3), {"group": 2, "dilations": [2, 1], "pads": [1, 1, 1, 1]}),
        (9, (9, 1, 3, 3), {"group": 9, "pads": [1, 1, 1, 1]}),
    ],
)
def test_convolution(hexrun, form, x_zero, w_type, w_zeros, channels, filters, attributes):
    count = filters[0]
    x, w = integers(x_zero.dtype, 2, channels, 7, 9), integers(w_type, *filters)
    x_scale, w_scale = np.float32(0.25), np.float32(2.0 ** (np.arange(count) % 3 - 6))
    w_zero, bias = integers(w_type, count) * w_zeros, integers(np.int16, count).astype(np.int32)
    y_scale, y_zero = np.float32(8), x_zero
    weights = real(w.T, w_scale, w_zero).T
    sums = arithmetic.conv(
        real(x, x_scale, x_zero), weights, bias * x_scale * w_scale, **attributes
    )

    g = Graph()
    if form == "QOperator":
        operands = (g.input(x), x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias)
        y = g.op("QLinearConv", *operands, **attributes)
    else:
        operands = (
            g.op("DequantizeLinear", g.input(x), x_scale, x_zero),
            g.op("DequantizeLinear", w, w_scale, w_zero, axis=0),
            g.op("DequantizeLinear", bias, x_scale * w_scale, axis=0),
        )
        y = g.op("QuantizeLinear", g.op("Conv", *operands, **attributes), y_scale, y_zero)
    check(hexrun, g, {y: quantize(sums, y_scale, y_zero)})


def test_integer_products_are_exact_beyond_a_floats_digits(hexrun):
    a, b = np.full((2, 1101), 255, np.uint8), integers(np.int8, 1101, 3) | np.int8(0x70)
    b[:, 0] = 127
    exact = (a.astype(np.int64) - 2) @ b
    g = Graph()
    product = g.op("MatMulInteger", g.input(a), b, np.uint8(2))
    convolved = g.op("ConvInteger", g.input(a[..., None]), b.T[..., None].copy(), np.uint8(2))
    check(hexrun, g, {product: exact, convolved: exact[..., None]}, tuned=False)


def test_dynamic_quantisation_of_a_matrix_product(hexrun):
    x, w = normal(2, 7, 33), integers(np.int8, 33, 21)
    scale = (x.max() - x.min()) / np.float32(255)
    zero = np.uint8(np.rint(-x.min() / scale))
    g = Graph()
    stored, x_scale, x_zero = g.op("DynamicQuantizeLinear", g.input(x), outputs=3)
    y = g.op("Mul", g.op("Cast", g.op("MatMulInteger", stored, w, x_zero), to=1), x_scale)
    nothing = g.op("DynamicQuantizeLinear", g.input(0 * x), outputs=3)
    expected = {y: real(quantize(x, scale, zero), scale, zero) @ w, nothing[1]: 1}
    check(hexrun, g, expected, tuned=False)
    profile = hexrun.json("run", *g.save(hexrun, y), "--no-fallback", "--profile")["profile"]
    assert "int8 gemm" in [row["kernel"] for row in profile]


def test_an_integer_bias_keeps_a_convolution_on_integers(hexrun):
    x, w, bias = (
        integers(np.uint8, 1, 8, 9),
        integers(np.int8, 5, 8, 3),
        np.int32([[7], [0], [-9000], [1], [2]]),
    )
    g = Graph()
    sums = g.op("Add", g.op("ConvInteger", g.input(x), w, np.uint8(3)), bias)
    y = g.op("Cast", sums, to=1)
    check(hexrun, g, {y: arithmetic.conv(x - 3.0, w) + bias}, tuned=False)
    hexrun(*g.save(hexrun, y), "--no-fallback")
