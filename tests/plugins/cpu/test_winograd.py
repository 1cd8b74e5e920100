"""Winograd's convolution gives the direct one's results, and is used only where it pays."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check, configurations, instruction_set, kernels, older_sets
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


def assert_right_for_each_window(hexrun, x, w, operator="Conv", **attributes):
    """An error is measured against its own window alone, so a window of zeros allows none."""
    exact = {"Conv": arithmetic.conv, "ConvTranspose": arithmetic.conv_transpose}[operator]
    bias = normal(w.shape[operator == "ConvTranspose"]) * np.abs(x[x != 0]).min()
    wanted = exact(x, w, bias, **attributes)
    size = np.sqrt(exact(x.astype(np.float64) ** 2, np.full(w.shape, w.var()), **attributes))
    g = Graph()
    y = g.op(operator, g.input(x, fixed=True), w, bias, **attributes)
    options = g.save(hexrun, y)
    for way in configurations()[1:]:
        (got,) = hexrun.outputs(*options, *way)
        assert (np.abs(got - wanted) <= 1e-4 * size).all(), way
    assert kernel_names(hexrun, g, y) == {"winograd"}


def assert_right_for_each_sum(hexrun, x, w):
    """An error is measured against the terms of its own sum. Returns the kernels that ran."""
    g = Graph()
    y = g.op("Conv", g.input(x, fixed=True), w)
    (got,) = hexrun.outputs(*g.save(hexrun, y))
    size = np.sqrt(arithmetic.conv(np.float64(x) ** 2, np.float64(w) ** 2))
    assert (np.abs(got - arithmetic.conv(x, w)) <= 1e-4 * size).all()
    return kernel_names(hexrun, g, y)


def with_outliers(channels, side):
    """Each image has outliers of one size: a pixel, one channel of another, and a region."""
    sizes = [50, 1e3, -9999, 1e6, 1e19, 1e30, -3e38]
    x = normal(len(sizes), channels, side, side)
    for i, size in enumerate(sizes):
        x[i, :, i % side, (2 * i + 3) % side] = size
        x[i, i, side - 1 - i % 3, i % side] = size
        x[i, :, side // 2 : side // 2 + side // 5, side // 2 :] = size
    return x


@pytest.mark.parametrize(
    ("channels", "side", "count", "taps"),
    [(16, 36, 16, 3), (35, 16, 110, 3), (128, 4, 128, 3), (24, 29, 32, 2), (128, 9, 128, 2)],
)
def test_an_outlier_reaches_only_its_own_windows(hexrun, channels, side, count, taps):
    w = normal(count, channels, taps, taps) / 1000
    assert_right_for_each_window(hexrun, with_outliers(channels, side), w, pads=[1, 1, 1, 1])


def test_outliers_in_a_transposed_convolution(hexrun):
    x, w = with_outliers(64, 20), normal(64, 32, 4, 4) / 1000
    assert_right_for_each_window(hexrun, x, w, "ConvTranspose", strides=[2, 2])


@pytest.mark.parametrize("scale", [1, 1e-25])
def test_a_window_of_zeros_gives_exactly_the_bias(hexrun, scale):
    x = normal(1, 16, 36, 36) * np.float32(scale)
    x[..., 4:7, 9:12] = x[..., 15:33, 3:25] = 0
    assert_right_for_each_window(hexrun, x, normal(16, 16, 3, 3), pads=[4, 3, 5, 4])


def test_a_large_channel_with_small_weights_hides_no_outlier(hexrun):
    x, w = normal(1, 16, 36, 36), normal(16, 16, 3, 3)
    x[0, 0] *= 1e6
    w[:, 0] /= 1e6
    x[0, 1, 9, 9] = 1e5
    g = Graph()
    y = g.op("Conv", g.input(x, fixed=True), w)
    (got,) = hexrun.outputs(*g.save(hexrun, y))
    np.testing.assert_allclose(got, arithmetic.conv(x, w), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("taps", [np.ones((3, 3)), np.outer([1, 2, 1], [1, 0, -1]) / 8])
def test_weights_of_few_bits_count_a_mask_exactly(hexrun, taps):
    mask, w = np.float32(normal(1, 16, 36, 36) > 0), normal(16, 16, 3, 3)
    w[5] = taps
    g = Graph()
    (got,) = hexrun.outputs(*g.save(hexrun, g.op("Conv", g.input(mask, fixed=True), w)))
    np.testing.assert_array_equal(got[:, 5], arithmetic.conv(mask, w)[:, 5])


def test_an_output_that_reads_only_a_mask_is_zero_in_its_holes(hexrun):
    x, w = normal(1, 16, 36, 36), normal(16, 16, 3, 3)
    x[0, 0, 7:12, 7:12] = w[0, 1:] = 0
    g = Graph()
    (got,) = hexrun.outputs(*g.save(hexrun, g.op("Conv", g.input(x, fixed=True), w)))
    assert not got[0, 0, 7:10, 7:10].any()


@pytest.mark.parametrize(
    ("where", "factor"),
    [
        (np.s_[:, :, 2], 0),
        (np.s_[:, :, 1, 1], 0),
        (np.s_[:, :, 1, 1], 1e-7),
        (np.s_[0, 3, 1, 1], 0),
        (normal(32, 32, 3, 3) > 0, 0),
    ],
    ids=["causal", "blind spot", "nearly blind spot", "one weight", "pruned"],
)
def test_an_outlier_under_a_weight_of_nothing_has_no_effect(hexrun, where, factor):
    x, w = normal(1, 32, 48, 48), normal(32, 32, 3, 3) / 17
    x[0, 3, 3::9, 4::8] = 1e6
    w[where] *= factor
    assert_right_for_each_sum(hexrun, x, w)


@pytest.mark.parametrize(("outputs", "factor"), [(1, 0), (16, 0), (16, 1e-4)])
def test_a_large_channel_that_some_outputs_ignore_hides_no_outlier(hexrun, outputs, factor):
    x, w = normal(1, 32, 48, 48), normal(32, 32, 3, 3) / 17
    x[0, 3] *= 1e4
    x[0, 5, 20, 20] = 1e5
    w[:outputs, 3] *= factor
    assert_right_for_each_sum(hexrun, x, w)


@pytest.mark.parametrize("factor", [0, 1e-25])
@pytest.mark.parametrize("marker", [1e33, 1e36, -3e38])
def test_a_marker_in_a_channel_that_nothing_reads_has_no_effect(hexrun, marker, factor):
    x, w = normal(1, 32, 48, 48), normal(32, 32, 3, 3) / 17
    x[0, 3, 3::9, 4::8] = marker
    w[:, 3] *= factor
    assert assert_right_for_each_sum(hexrun, x, w) == {"winograd"}


@pytest.mark.parametrize("large", [1, 1e4])
@pytest.mark.parametrize("channel", [2, 20])
def test_dead_channels_keep_it_and_hide_no_outlier(hexrun, channel, large):
    """Weight decay leaves dead inputs, which only the dead outputs still read."""
    x, w = normal(1, 32, 48, 48), normal(32, 32, 3, 3) / 17
    w[:10] *= 1e-10
    w[10:, :6] *= 1e-9
    x[0, channel, 3::9, 4::8] = 1e6
    x[0, :6] *= large
    assert assert_right_for_each_sum(hexrun, x, w) == {"winograd"}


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


@pytest.mark.parametrize(
    ("shape", "window", "dilations"),
    [
        *(((1, 96, 700), [taps], [1]) for taps in (3, 5, 7, 9, 11)),
        ((1, 96, 700), [7], [5]),
        ((1, 96, 40, 20), [7, 1], [1, 1]),
        ((1, 64, 40, 44), [3, 3], [2, 3]),
        ((1, 64, 30, 34), [5, 5], [1, 1]),
        ((1, 64, 30, 34), [7, 7], [1, 1]),
    ],
)
def test_other_windows_with_an_outlier_and_a_hole(hexrun, shape, window, dilations):
    x = normal(*shape)
    x[0, 3, 7] = 1e6
    x[0, :, -shape[2] // 3 :] = 0
    pads = [taps // 2 * step for taps, step in zip(window, dilations, strict=True)] * 2
    w = normal(shape[1], shape[1], *window)
    assert_right_for_each_window(hexrun, x, w, pads=pads, dilations=dilations)


@pytest.mark.parametrize("window", [[5], [7], [9], [11], [3, 3], [5, 5], [7, 7]])
def test_an_outlier_at_any_place_of_a_tile_does_not_reach_a_weight_of_zero(hexrun, window):
    """The last image has its outlier in its last pixel, where a tile has a single output."""
    side = (24 if len(window) == 2 else 240) + window[0]
    x, w = normal(13, 64, *[side] * len(window)), normal(64, 64, *window)
    w[0, 5, ..., -1] = 0
    for image, place in enumerate([*range(8, 20), side - 1]):
        x[(image, 5, *[place] * len(window))] = 1e9
    assert assert_right_for_each_sum(hexrun, x, w) == {"winograd"}


@pytest.mark.parametrize(
    ("shape", "pads"),
    [
        ((1, 64, 80, 80), [1, 1, 1, 1]),
        ((1, 67, 97, 88), [0, 0, 1, 1]),
        ((2, 64, 75, 84), [4, 3, 5, 6]),
    ],
)
def test_stride_two_with_an_outlier_and_a_hole(hexrun, shape, pads):
    x = normal(*shape)
    x[0, 3, 7] = x[0, 9, 30, 41] = 1e6
    x[0, :, 50:53, 20:23] = x[0, :, 60:, 50:] = 0
    assert_right_for_each_window(hexrun, x, normal(100, shape[1], 3, 3), pads=pads, strides=[2, 2])


def test_stride_two_with_an_outlier_at_any_place_of_a_tile(hexrun):
    x, w = normal(1, 64, 211, 211), normal(64, 64, 3, 3)
    x[0, 5, 10::21, 10::21] = 1e9
    assert_right_for_each_window(hexrun, x, w, strides=[2, 2])


def test_stride_two_with_an_activation_and_a_residual(hexrun):
    x, w, b = normal(1, 64, 79, 98), normal(72, 64, 3, 3) / 24, normal(72)
    attributes = {"pads": [1, 1, 1, 1], "strides": [2, 2]}
    sums = arithmetic.conv(x, w, b, **attributes)
    residual = normal(*sums.shape, seed=1)
    g = Graph()
    activated = g.op("Tanh", g.op("Conv", g.input(x, fixed=True), w, b, **attributes))
    y = g.op("Add", activated, g.input(residual))
    check(hexrun, g, {y: np.tanh(sums) + residual}, tolerance=TOLERANCE)
    assert kernel_names(hexrun, g, y) == {"winograd"}


def test_a_dilated_window_at_stride_two_stays_direct(hexrun):
    g = Graph()
    x = g.input(normal(1, 64, 100, 100), fixed=True)
    y = g.op("Conv", x, normal(64, 64, 3, 3), strides=[2, 2], dilations=[2, 2])
    assert "winograd" not in kernel_names(hexrun, g, y)
