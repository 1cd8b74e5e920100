"""Results that are in range stay right, and an infinity reaches only what depends on it."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check, configurations
from support.onnx_graph import Graph


def check_each(hexrun, g, expected):
    """Each element is held to its own size."""
    options = g.save(hexrun, *expected)
    for way in configurations():
        for got, (name, wanted) in zip(
            hexrun.outputs(*options, *way), expected.items(), strict=True
        ):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, err_msg=name)


@pytest.mark.parametrize(("dtype", "last"), [(np.float32, 89.4), (np.float64, 710.4)])
def test_hyperbolic_functions_reach_the_largest_numbers(hexrun, dtype, last):
    near = np.array([0, 1e-20, -0.3, 2, last, -last, np.inf, -np.inf, np.nan], dtype)
    far = np.array([1, 1.5, 9e8, 2e9, 1e20, np.finfo(dtype).max, np.inf, np.nan], dtype)
    g = Graph()
    expected = {
        g.op("Sinh", g.input(near)): np.sinh(near),
        g.op("Cosh", g.input(near)): np.cosh(near),
        g.op("Asinh", g.input(near)): np.arcsinh(near),
        g.op("Asinh", g.input(-far)): np.arcsinh(-far),
        g.op("Acosh", g.input(far)): np.arccosh(far),
    }
    check_each(hexrun, g, expected)


def test_norms_whose_squares_leave_the_range(hexrun):
    rows = np.float32([[3e30, -4e30], [3e-30, 4e-30], [3, 4], [0, 0], [2e38, 2e38]])
    wide = rows.astype(np.float64)
    norms = np.hypot(wide[:, :1], wide[:, 1:])
    sums = np.abs(wide).sum(1, keepdims=True)
    g = Graph()
    x, image = g.input(rows), g.input(rows[None])
    expected = {
        g.op("ReduceL2", x, [1]): norms,
        g.op("ReduceL2", g.input(np.float32([[1, np.inf], [1, np.nan]])), [1]): [
            [np.inf],
            [np.nan],
        ],
        g.op("ReduceL2", g.input(np.int32([[5, 12], [20, 21]])), [1]): [[13], [29]],
        g.op("LpNormalization", x): wide / np.maximum(norms, 1e-99),
        g.op("LpNormalization", x, p=1): wide / np.maximum(sums, 1e-99),
        g.op("GlobalLpPool", image, p=3): np.cbrt((np.abs(wide) ** 3).sum(1))[None, :, None],
        g.op("LpPool", image, kernel_shape=[2]): norms[None],
    }
    check_each(hexrun, g, expected)


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_zeros_outside_an_image_whose_border_is_not_finite(hexrun, mode):
    image = np.full((1, 2, 4, 4), np.inf, np.float32)
    image[0, 1] = np.nan
    grid = np.float32([[[[-3, -3], [0, 4], [3, 0], [np.inf, 0], [0, -1e30]]]])
    g = Graph(20)
    y = g.op("GridSample", g.input(image), g.input(grid), mode=mode)
    check(hexrun, g, {y: np.zeros((1, 2, 1, 5))}, tuned=False)


def test_a_far_place_reads_the_border_once(hexrun):
    image = normal(1, 1, 3, 3)
    grid = np.float32([[[[1e9, 0], [-np.inf, 0]]]])
    g = Graph(20)
    y = g.op("GridSample", g.input(image), g.input(grid), padding_mode="border")
    check(hexrun, g, {y: image[:, :, 1:2, [2, 0]]}, tuned=False)


def test_a_deformed_tap_outside_the_image_adds_nothing(hexrun):
    image, offsets = np.full((1, 1, 2, 2), np.inf, np.float32), np.full((1, 2, 2, 2), 5, np.float32)
    g = Graph(19)
    y = g.op("DeformConv", g.input(image), normal(1, 1, 1, 1), g.input(offsets), np.float32([2]))
    check(hexrun, g, {y: np.full((1, 1, 2, 2), 2)}, tuned=False)


def test_an_inverse_transform_ignores_the_bins_beyond_its_half(hexrun):
    bins = normal(1, 6, 2)
    bins[0, 4:] = np.nan
    g = Graph(17)
    y = g.op("DFT", g.input(bins), np.int64(6), inverse=1, onesided=1)
    wanted = np.fft.irfft(bins[:, :4, 0] + 1j * bins[:, :4, 1])
    check(hexrun, g, {y: wanted[..., None]}, tuned=False)


def test_a_mean_whose_sum_would_overflow(hexrun):
    x = np.float32([3e38, -2e38, 1e-30])
    g = Graph()
    check_each(hexrun, g, {g.op("Mean", g.input(x), x, x): x})


def test_shrink_with_a_negative_threshold(hexrun):
    x = np.float32([-2, -0.5, 0, 0.4, 0.5, 2])
    g = Graph()
    y = g.op("Shrink", g.input(x), lambd=-0.5, bias=1.0)
    check(hexrun, g, {y: np.where(x < 0.5, x + 1, x - 1)}, tuned=False)


def test_a_determinant_with_an_infinite_factor(hexrun):
    g = Graph()
    check(hexrun, g, {g.op("Det", g.input(np.float32([[2, 0], [0, np.inf]]))): np.inf}, tuned=False)


def test_statistics_that_do_not_fit_halves(hexrun):
    x = np.float16([[[1000, -3000]]])
    g = Graph()
    y = g.op("BatchNormalization", g.input(x), *np.float32([[1], [0], [0], [1e6]]))
    check(hexrun, g, {y: [[[1, -3]]]}, tuned=False)
