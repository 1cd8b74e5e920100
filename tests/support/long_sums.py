"""Graphs that add up very many equal terms, which is when a float sum drifts most.

Each adds its nodes to a graph, and returns the result's name and its exact value.
"""

import numpy as np

TERMS = np.float32([0.1, 200.7, 1.23456])


def spread(g, x, *shape):
    return g.op("Expand", g.input(x, fixed=True), np.int64(shape))


def planes(g, *extents):
    return spread(g, TERMS.reshape(1, 3, *[1] * len(extents)), 1, 3, *extents)


def average(g):
    y = g.op("AveragePool", planes(g, 128, 129), kernel_shape=[128, 128])
    return y, TERMS.reshape(1, 3, 1, 1).repeat(2, 3)


def global_average(g):
    return g.op("GlobalAveragePool", planes(g, 500, 500)), TERMS.reshape(1, 3, 1, 1)


def column_sums(g):
    x = spread(g, TERMS[None], 200_000, 3)
    return g.op("ReduceSum", x, np.int64([0])), TERMS[None] * 2e5


def depthwise(g):
    y = g.op("Conv", planes(g, 16_000), np.ones((3, 1, 16_000), np.float32), group=3)
    return y, TERMS.reshape(1, 3, 1) * 16e3


def product(g):
    y = g.op("MatMul", spread(g, TERMS[:, None], 3, 100_000), np.ones((100_000, 2), np.float32))
    return y, TERMS[:, None].repeat(2, 1) * 1e5


def stacked_product(g):
    left = spread(g, TERMS.reshape(3, 1, 1, 1), 3, 1, 1, 50_000)
    right = spread(g, np.ones((2, 1, 1), np.float32), 2, 50_000, 1)
    return g.op("MatMul", left, right), TERMS.reshape(3, 1, 1, 1).repeat(2, 1) * 5e4


def softmax(g):
    x = np.zeros((1, 500_000), np.float32)
    x[0, 0] = 2.3
    powers = np.exp(x.astype(np.float64))
    return g.op("Softmax", g.input(x)), powers / powers.sum()


def layer_norm(g):
    x = np.tile(np.float32([0.1, 1.7]), (1, 250_000))
    y = g.op("LayerNormalization", g.input(x), np.ones(500_000, np.float32), epsilon=0.0)
    return y, np.tile([-1.0, 1.0], (1, 250_000))


def shrinking(g):
    sizes = np.int64([1, 3, 1])
    y = g.op("Resize", planes(g, 20_000), "", "", sizes, mode="linear", antialias=1)
    return y, TERMS.reshape(1, 3, 1)


LONG_SUMS = [
    average,
    global_average,
    column_sums,
    depthwise,
    product,
    stacked_product,
    softmax,
    layer_norm,
    shrinking,
]
