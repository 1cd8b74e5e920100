"""Convolutions that are not plain ones over an image run on the CPU backend, and rightly."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

TOLERANCE = 5e-5  # Some of these take Winograd's form.

FORMS = {
    "a volume": ((2, 9, 5, 8, 7), (11, 9, 3, 3, 3), {"pads": [1, 0, 1, 1, 2, 1]}),
    "a strided volume": (
        (1, 6, 9, 8, 7),
        (8, 3, 3, 2, 3),
        {"strides": [2, 1, 2], "dilations": [2, 1, 1], "group": 2},
    ),
    "each slice alone": ((2, 8, 3, 9, 9), (10, 8, 1, 3, 3), {"pads": [0, 1, 1, 0, 1, 1]}),
    "the depth alone": ((2, 8, 6, 5, 4), (10, 8, 3, 1, 1), {"pads": [1, 0, 0, 1, 0, 0]}),
    "a depthwise volume": ((1, 19, 5, 6, 7), (19, 1, 3, 3, 3), {"group": 19, "pads": [1] * 6}),
    "narrow groups": ((2, 72, 9, 10), (54, 4, 3, 3), {"group": 18, "pads": [1] * 4}),
    "two outputs": ((2, 37, 9, 10), (2, 37, 3, 3), {"pads": [1] * 4}),
    "two outputs, short taps": ((2, 16, 9, 10), (2, 16, 3, 3), {"pads": [1] * 4}),
    "taps in the padding": ((1, 8, 9, 30), (9, 8, 3, 3), {"dilations": [12, 12], "pads": [12] * 4}),
}


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_a_convolution(hexrun, form, is_fed):
    shape, filter_shape, attributes = FORMS[form]
    x, w, b = normal(*shape), normal(*filter_shape), normal(filter_shape[0])
    g = Graph()
    image = g.input(x)
    parameters = [g.input(value, fixed=True) if is_fed else value for value in (w, b)]
    y = g.op("Relu", g.op("Conv", image, *parameters, **attributes))
    wanted = np.maximum(arithmetic.conv(x, w, b, **attributes), 0)
    check(hexrun, g, {y: wanted}, tolerance=TOLERANCE)


def test_a_transposed_convolution_of_a_volume(hexrun):
    x, w = normal(2, 6, 3, 4, 5), normal(6, 7, 3, 2, 4)
    attributes = {"strides": [2, 2, 2], "pads": [1, 0, 1, 0, 0, 1]}
    g = Graph()
    y = g.op("ConvTranspose", g.input(x), w, **attributes)
    check(hexrun, g, {y: arithmetic.conv_transpose(x, w, **attributes)})


@pytest.mark.parametrize(
    ("operator", "combine"), [("MaxPool", np.nanmax), ("AveragePool", np.nanmean)]
)
def test_pooling_a_volume(hexrun, operator, combine):
    x = normal(2, 11, 6, 7, 8)
    attributes = {"kernel_shape": [3, 2, 3], "strides": [2, 1, 2], "pads": [1, 0, 1, 1, 1, 0]}
    g = Graph()
    y = g.op(operator, g.input(x), **attributes)
    check(hexrun, g, {y: arithmetic.pool(combine, x, **attributes)})
