"""Repeated axes, empty parts, windows that exceed their input, and operands of open size."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 3, 4)


def test_an_axis_that_is_listed_twice_counts_once(hexrun):
    g = Graph()
    x = g.input(X)
    centred = X - X.mean(1, keepdims=True)
    expected = {
        g.op("Squeeze", g.input(X[None, :, None]), [0, 2, -5]): X,
        g.op("ReduceSum", x, [0, 2, 0], keepdims=0): X.sum((0, 2)),
        g.op("ReduceL2", x, [1, -2], keepdims=0): np.linalg.norm(X, axis=1),
        g.op("ReduceLogSumExp", x, [2, 2], keepdims=0): np.log(np.exp(X).sum(2)),
        g.op("MeanVarianceNormalization", x, axes=[1, 1]): centred / X.std(1, keepdims=True),
    }
    check(hexrun, g, expected)


def test_an_empty_list_is_as_good_as_none(hexrun):
    g = Graph(17)
    none = np.int64([])
    expected = {g.op("Squeeze", g.input(X[None, :, None], fixed=True), none): X}
    expected |= zip(g.op("Split", g.input(X), none, outputs=2), np.split(X, 2), strict=True)
    check(hexrun, g, expected)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(("empty", "axis"), [((0, 0, 0), 0), ((0, 0, 0), 2), ((7, 0, 1), 1)])
def test_an_empty_part_is_passed_over(hexrun, empty, axis, fixed):
    g = Graph()
    nothing, x = (g.op("Neg", g.input(one, fixed=fixed)) for one in (normal(*empty), X))
    expected = {
        g.op("Concat", nothing, x, nothing, x, axis=axis): np.concatenate([-X, -X], axis),
        g.op("Concat", np.float32([]), x, axis=axis): -X,
    }
    check(hexrun, g, expected)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(("opset", "counted"), [(18, 6), (19, 4)])
def test_a_window_that_is_larger_than_its_input(hexrun, opset, counted, fixed):
    """The counts of windows and of cells are ONNX Runtime's."""
    image = normal(1, 2, 2, 6)
    windows = image.reshape(1, 2, 2, 3, 2).transpose(0, 1, 3, 2, 4).reshape(1, 2, 1, 3, 4)
    g = Graph(opset)
    x, geometry = g.input(image, fixed=fixed), {"kernel_shape": [3, 2], "strides": [3, 2]}
    largest, places = g.op("MaxPool", x, outputs=2, **geometry)
    expected = {
        g.op("AveragePool", x, **geometry): windows.mean(-1),
        g.op("AveragePool", x, count_include_pad=1, **geometry): windows.sum(-1) / counted,
        g.op("LpPool", x, **geometry): np.linalg.norm(windows, axis=-1),
        largest: windows.max(-1),
        g.op("Gather", image.ravel(), places): windows.max(-1),
        g.op("MaxPool", x, kernel_shape=[3, 2]): np.zeros((1, 2, 0, 5)),
    }
    check(hexrun, g, expected, tuned=False)


def test_a_window_that_is_far_too_large_is_an_error(hexrun):
    g = Graph()
    y = g.op("MaxPool", g.input(X), kernel_shape=[8], strides=[2])
    assert "window spans 8" in hexrun.fails(3, *g.save(hexrun, y))


@pytest.mark.parametrize(
    ("auto_pad", "pads"), [("SAME_UPPER", [1, 0, 2, 1]), ("SAME_LOWER", [2, 1, 1, 0])]
)
def test_same_pads_for_weights_that_are_fed(hexrun, auto_pad, pads):
    x, w = normal(1, 2, 5, 6), normal(3, 2, 4, 3)
    g = Graph()
    y = g.op("Conv", g.input(x), g.input(w), auto_pad=auto_pad, strides=[2, 2])
    check(hexrun, g, {y: arithmetic.conv(x, w, pads=pads, strides=[2, 2])}, tuned=False)


def test_lists_whose_lengths_are_open(hexrun):
    g = Graph()
    x, none = g.input(X), g.input(np.int64([]))
    expected = {
        g.op("Slice", x, g.input(np.int64([1, 0])), g.input(np.int64([2, -1]))): X[1:2, :-1],
        g.op("Resize", x, "", g.input(np.float32([1, 1, 2])), none): X.repeat(2, 2),
        g.op("Pad", x, g.input(np.int64([[0, 0, 0, 0, 0, -1]]))): X[..., :-1],
        g.op("Compress", x, g.input(np.array([False, True, True])), axis=0): X[1:],
    }
    check(hexrun, g, expected, tuned=False)
