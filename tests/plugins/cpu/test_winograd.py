"""Winograd's convolution gives the direct one's results, and is used only where it pays."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check, instruction_set, kernels, older_sets
from support.onnx_graph import Graph


def kernel_names(hexrun, graph, output):
    return {kernel for kernel, _ in kernels(hexrun, graph, output)} - {"copy"}


# An error of the transforms is a share of the whole tile's size, and not of each result's.
TOLERANCE = 5e-5


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    ("shape", "count", "pads"),
    [
        ((1, 16, 36, 42), 16, [1, 1, 1, 1]),
        ((2, 27, 23, 17), 35, [0, 2, 1, 0]),
        ((1, 32, 19, 21), 130, [4, 1, 0, 3]),
        ((3, 64, 8, 8), 48, [1, 1, 1, 1]),
    ],
)
def test_with_an_activation_and_a_residual(hexrun, shape, count, pads, fixed):
    x, w, b = normal(*shape), normal(count, shape[1], 3, 3) / 16, normal(count)
    sums = arithmetic.conv(x, w, b, pads=pads)
    residual = normal(*sums.shape, seed=1)
    g = Graph()
    activated = g.op("Tanh", g.op("Conv", g.input(x, fixed=fixed), w, b, pads=pads))
    y = g.op("Relu", g.op("Add", activated, g.input(residual)))
    check(hexrun, g, {y: np.maximum(np.tanh(sums) + residual, 0)}, tolerance=TOLERANCE)
    assert not fixed or kernel_names(hexrun, g, y) == {"winograd"}


def test_the_phases_of_a_transposed_convolution(hexrun):
    x, w = normal(1, 64, 20, 21), normal(64, 32, 4, 4)
    attributes = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
    g = Graph()
    y = g.op("ConvTranspose", g.input(x, fixed=True), w, **attributes)
    check(hexrun, g, {y: arithmetic.conv_transpose(x, w, **attributes)}, tolerance=TOLERANCE)
    assert kernel_names(hexrun, g, y) == {"winograd"}


@pytest.mark.parametrize("odd", [np.inf, np.nan])
def test_what_is_not_finite_reaches_only_its_own_windows(hexrun, odd):
    x, w = normal(1, 32, 24, 24), normal(32, 32, 3, 3)
    x[0, 5, 9, 14] = odd
    g = Graph()
    y = g.op("Conv", g.input(x, fixed=True), w)
    check(hexrun, g, {y: arithmetic.conv(x, w)})
    assert kernel_names(hexrun, g, y) == {"winograd"}


@pytest.mark.parametrize("shape", [(1, 3, 40, 40), (1, 64, 3, 3)])
def test_few_channels_or_pixels_stay_direct(hexrun, shape):
    g = Graph()
    y = g.op("Conv", g.input(normal(*shape)), normal(16, shape[1], 3, 3))
    assert kernel_names(hexrun, g, y) == {"gemm"}


@pytest.mark.parametrize(
    ("channels", "kernel"), [(113, "int8 winograd"), (114, "int8 winograd"), (115, "int8 gemm")]
)
def test_integer_sums_are_exact_up_to_where_it_is_used(hexrun, channels, kernel):
    """With every weight at its largest, 114 channels make the last sum that is under 2^25."""
    random = np.random.RandomState(0)
    x = random.randint(0, 256, (1, channels, 18, 18)).astype(np.uint8)
    x[..., :9, :] = 255
    w = random.randint(-128, 128, (40, channels, 3, 3)).astype(np.int8)
    w[0], w[1] = -128, 127
    g = Graph()
    y = g.op("Cast", g.op("ConvInteger", g.input(x, fixed=True), w, pads=[1] * 4), to=1)
    exact = arithmetic.conv(x, w, pads=[1] * 4).astype(np.float32)
    options = [*g.save(hexrun, y), "--profile"]
    for isa in [instruction_set(), *older_sets()]:
        (got,) = hexrun.outputs(*options, "--device-option", f"cpu.isa={isa}")
        np.testing.assert_array_equal(got, exact)
    # The last is plain code, whose direct convolution is no faster on bytes.
    assert kernel in [row["kernel"] for row in hexrun.report["profile"]]
