"""Operators on images that are newer than ONNX's cases in Debian, or that those leave out."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 4, 5, 6)


def test_pools_by_a_norm(hexrun):
    window = {"kernel_shape": [2, 3], "strides": [2, 1], "pads": [1, 0, 0, 2], "dilations": [2, 1]}
    g = Graph()
    x = g.input(X)
    expected = {
        g.op("LpPool", x, **window): arithmetic.pool(np.nansum, X**2, **window) ** 0.5,
        g.op("LpPool", x, p=3, **window): np.cbrt(
            arithmetic.pool(np.nansum, abs(X) ** 3, **window)
        ),
        g.op("GlobalLpPool", x): np.linalg.norm(X, axis=(2, 3), keepdims=True),
        g.op("GlobalLpPool", x, p=1): abs(X).sum((2, 3), keepdims=True),
    }
    check(hexrun, g, expected, tuned=False)


def test_a_centred_crop_or_pad_leaves_the_odd_cell_at_the_end(hexrun):
    g = Graph()
    x = g.input(X)
    expected = {
        g.op("CenterCropPad", x, g.input(np.int64([2, 2, 2, 6]))): X[:, 1:3, 1:3],
        g.op("CenterCropPad", x, [9, 4], axes=[-1, 2]): np.pad(
            X[:, :, :4], [(0, 0), (0, 0), (0, 0), (1, 2)]
        ),
    }
    check(hexrun, g, expected, tuned=False)


def test_columns_add_up_to_an_image(hexrun):
    """It is a transposed convolution in which each channel has one tap."""
    columns, window = normal(2, 12, 3, 4), {"strides": [2, 1], "pads": [1, 0, 0, 2]}
    taps = np.tile(np.eye(6), (2, 1)).reshape(12, 1, 2, 3)
    image = arithmetic.conv_transpose(columns, taps, dilations=[1, 2], group=2, **window)
    g = Graph()
    operands = (g.input(columns.reshape(2, 12, 12)), g.input(np.int64(image.shape[2:])), [2, 3])
    check(hexrun, g, {g.op("Col2Im", *operands, dilations=[1, 2], **window): image}, tuned=False)


def test_unpooled_indices_count_the_cells_of_the_given_shape(hexrun):
    image = np.float32([[[[1, 9, 2, 3, 0], [4, 5, 8, 6, 0], [0, 0, 0, 0, 0]]]])
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    g = Graph()
    pooled = g.op("MaxPool", g.input(image), outputs=2, **window)
    y = g.op("MaxUnpool", *pooled, image.shape, **window)
    check(hexrun, g, {y: image * (image > 7)}, tuned=False)


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("extents", [(3, 4), (2, 3, 4)])
def test_affine_grids(hexrun, aligned, extents):
    theta = normal(2, len(extents), len(extents) + 1)
    steps = [np.linspace(-1, 1, n) * (1 if aligned else 1 - 1 / n) for n in extents]
    points = np.stack([*np.meshgrid(*steps, indexing="ij")[::-1], np.ones(extents)], -1)
    g = Graph(20)
    size = g.input(np.int64([2, 1, *extents]))
    y = g.op("AffineGrid", g.input(theta), size, align_corners=aligned)
    check(hexrun, g, {y: np.einsum("nij,...j->n...i", theta, points)}, tuned=False)


def test_a_deformed_convolution(hexrun):
    weights, bias = normal(6, 2, 2, 3), normal(6)
    # [batch, group of offsets, the kernel's row and column, (axis,) the output's row and column]
    offsets, mask = 2 * normal(2, 2, 2, 3, 2, 3, 2), normal(2, 2, 2, 3, 3, 2)
    tap_row, tap_column, row, column = np.indices(mask.shape[2:])

    def shares(places, extent):
        """Of each cell, in a linear interpolation."""
        return np.maximum(1 - abs(places.repeat(2, 1)[..., None] - np.arange(extent)), 0)

    down = shares(2 * row + tap_row - 1 + offsets[:, :, :, :, 0], 5)
    across = shares(column + 2 * tap_column + offsets[:, :, :, :, 1], 6)
    taps = np.einsum("ncijyxh,ncijyxw,nchw->ncijyx", down, across, X) * mask.repeat(2, 1)
    wanted = np.einsum(
        "ngcijyx,gocij->ngoyx", taps.reshape(2, 2, 2, 2, 3, 3, 2), weights.reshape(2, 3, 2, 2, 3)
    )
    window = {"strides": [2, 1], "pads": [1, 0, 0, 0], "dilations": [1, 2], "group": 2}
    g = Graph(19)
    x, moves = g.input(X), g.input(offsets.reshape(2, -1, 3, 2))
    operands = (x, weights, moves, bias, mask.reshape(2, -1, 3, 2))
    expected = {
        g.op("DeformConv", *operands, offset_group=2, **window): wanted.reshape(2, 6, 3, 2)
        + bias[:, None, None],
        g.op("DeformConv", x, weights, np.zeros((2, 12, 3, 2), np.float32), **window): (
            arithmetic.conv(X, weights, **window)
        ),
    }
    check(hexrun, g, expected, tuned=False)


def test_the_largest_of_each_bin_of_a_region(hexrun):
    """A box is an image's index and two corners, x first. The last box is outside the image."""
    boxes = np.float32([[1, 0, 2, 10, 8], [0, 2.2, 0, 5.8, 0], [0, 40, 40, 50, 50]])
    even = X[1, :, 1:].reshape(4, 2, 2, 2, 3).max((2, 4))
    overlapping = np.maximum(X[0, :, :1, 1:3], X[0, :, :1, 2:4]).repeat(2, 1)
    g = Graph()
    y = g.op("MaxRoiPool", g.input(X), g.input(boxes), pooled_shape=[2, 2], spatial_scale=0.5)
    check(hexrun, g, {y: [even, overlapping, np.zeros((4, 2, 2))]}, tuned=False)
