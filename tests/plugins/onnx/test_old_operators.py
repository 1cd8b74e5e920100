"""Operators that the standard has dropped, and the versions before opset 7."""

import numpy as np

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 3, 4, 5)


def test_experimental_operators(hexrun):
    g = Graph(8)
    x, bias, gain = g.input(X), np.float32([1, 2, 3]), normal(5)
    centred = X - X.mean((0, 2, 3), keepdims=True)
    inverse = 1 / np.sqrt((X * X).mean(3, keepdims=True) + 1e-5)
    expected = {
        g.op("Affine", x, alpha=2.0, beta=-1.0): 2 * X - 1,
        g.op("Scale", x, scale=-3.0): -3 * X,
        g.op("ScaledTanh", x, alpha=2.0, beta=0.5): 2 * np.tanh(X / 2),
        g.op("ParametricSoftplus", x, alpha=2.0, beta=-90.0): 2 * np.logaddexp(0, -90 * X),
        g.op("ThresholdedRelu", x, alpha=0.5): np.where(X > 0.5, X, 0),
        g.op("ImageScaler", x, scale=0.25, bias=bias.tolist()): X / 4 + bias[:, None, None],
        g.op("Crop", x, border=[1, 0, 2, 1]): X[..., :3, 1:3],
        g.op("Crop", x, border=[2, 1, 0, 0], scale=[2, 3]): X[..., 1:3, 2:],
        g.op("DynamicSlice", x, [1], [-1], [3]): X[..., 1:-1],
        g.op("MemcpyToHost", g.op("MemcpyFromHost", x)): X,
        g.op("MeanVarianceNormalization", x, normalize_variance=0): centred,
        g.op("MeanVarianceNormalization", x, across_channels=1): (X - X.mean()) / X.std(),
    }
    both = g.op("SimplifiedLayerNormalization", x, gain, outputs=2)
    expected |= zip(both, [X * inverse * gain, inverse], strict=True)
    check(hexrun, g, expected, tuned=False)


def test_a_crop_cannot_leave_its_image(hexrun):
    g = Graph(8)
    y = g.op("Crop", g.input(X), border=[1, 1, 0, 0], scale=[4, 2])
    assert f"'{y}'" in hexrun.fails(3, *g.save(hexrun, y))


def test_the_first_versions(hexrun):
    g = Graph(1)
    x, channels, matrix = g.input(X), normal(3), normal(3, 3)
    spread, ones, hint = channels[:, None, None], np.ones(3, np.float32), {"consumed_inputs": [0]}
    statistics = (ones, channels, ones, 4 * ones)
    expected = {
        g.op("LeakyRelu", x, alpha=0.5, **hint): np.maximum(X, X / 2),
        g.op("Sum", x, x, **hint): 2 * X,
        g.op("Add", x, channels, broadcast=1, axis=1): X + spread,
        g.op("Mul", x, normal(4, 5), broadcast=1): X * normal(4, 5),
        g.op("Less", x, np.float32([0]), broadcast=1, axis=0): X < 0,
        g.op("PRelu", x, channels): np.where(X < 0, X * spread, X),
        g.op("Gemm", matrix, matrix, channels, broadcast=1, transB=1): matrix @ matrix.T + channels,
        g.op("BatchNormalization", x, *statistics, is_test=1, epsilon=0.0): (X - 1) / 2 + spread,
        g.op("Dropout", x, is_test=1): X,
        g.op("Concat", x, x): np.concatenate([X, X], 1),
        g.op("Reshape", x, shape=[0, -1]): X.reshape(2, -1),
        g.op("Upsample", x, height_scale=2.0, width_scale=1.0, mode="nearest"): X.repeat(2, 2),
        g.op("Clip", g.input(np.float32([np.inf])), min=0.0): [np.finfo(np.float32).max],
        g.op("Split", x, axis=1, split=[1, 2], outputs=2)[1]: X[:, 1:],
    }
    check(hexrun, g, expected, tuned=False)
