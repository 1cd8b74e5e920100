"""Every operator that is not windowed, on tensors in each layout that the backend can give them."""

import numpy as np
import pytest

from support.arithmetic import sigmoid, softmax
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 11, 6, 9)


@pytest.fixture(params=["plain", "channels-last", "strided", "broadcast"])
def start(request):
    """A graph, a tensor in it, and that tensor's value."""
    g = Graph()
    if request.param == "strided":
        wide = g.input(np.repeat(X[:, ::-1], 2, axis=3))
        return g, g.op("Slice", wide, [-1, 0], [-99, 99], [1, 3], [-1, 2]), X
    if request.param == "broadcast":
        return g, g.op("Expand", g.input(X[..., :1]), X.shape), np.broadcast_to(X[..., :1], X.shape)
    x = g.input(X)
    return g, x if request.param == "plain" else g.op("MaxPool", x, kernel_shape=[1, 1]), X


def test_functions_of_one_element(hexrun, start):
    g, x, v = start
    expected = {
        g.op("Sqrt", g.op("Abs", x)): np.sqrt(np.abs(v)),
        g.op("Exp", g.op("Neg", x)): np.exp(-v),
        g.op("Tanh", x): np.tanh(v),
        g.op("Sigmoid", x): sigmoid(v),
        g.op("HardSigmoid", x, alpha=0.75): np.clip(0.75 * v + 0.5, 0, 1),
        g.op("HardSwish", x): v * np.clip(v / 6 + 0.5, 0, 1),
        g.op("Softmax", x, axis=1): softmax(v, 1),
        g.op("Softmax", x): softmax(v, -1),
    }
    check(hexrun, g, expected)


@pytest.mark.parametrize(
    "shape", [X.shape, (11, 1, 1), (9,), (2, 1, 6, 1), (1,), (3, 1, 1, 1, 1)], ids=str
)
def test_functions_of_two(hexrun, start, shape):
    g, x, v = start
    w = normal(*shape, seed=1)
    y = g.input(w)
    expected = {
        g.op("Add", x, y): v + w,
        g.op("Sub", y, x): w - v,
        g.op("Relu", g.op("Mul", x, w)): np.maximum(v * w, 0),
        g.op("Div", x, y): v / w,
        g.op("Max", x, y): np.maximum(v, w),
        g.op("Min", y, x): np.minimum(v, w),
    }
    check(hexrun, g, expected)


def test_reductions(hexrun, start):
    g, x, v = start
    expected = {g.op("GlobalAveragePool", x): v.mean((2, 3), keepdims=True)}
    for axes in [(0,), (1,), (3,), (0, 2), (1, 2), (0, 1, 2, 3)]:
        expected[g.op("ReduceSum", x, axes, keepdims=0)] = v.sum(axes, np.float64)
        expected[g.op("ReduceMax", x, axes)] = v.max(axes, keepdims=True)
        expected[g.op("ReduceMin", x, axes, keepdims=0)] = v.min(axes)
    check(hexrun, g, expected)


def test_movement(hexrun, start):
    g, x, v = start
    expected = {
        g.op("Reshape", x, [0, 0, -1]): v.reshape(2, 11, -1),
        g.op("Flatten", x): v.reshape(2, -1),
        g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 3, 1]), [-1, 11]): v.transpose(
            0, 2, 3, 1
        ).reshape(-1, 11),
        g.op("Transpose", x): v.T,
        g.op("Squeeze", g.op("Unsqueeze", x, [0, -1]), [0]): v[..., None],
        g.op("Slice", x, [5], [2], [2]): v[:, :, 5:2],
        g.op("Concat", x, g.op("Slice", x, [0], [0], [1]), x, axis=1): np.concatenate([v, v], 1),
    }
    expected |= zip(
        g.op("Split", x, axis=1, num_outputs=3, outputs=3), np.split(v, [4, 8], 1), strict=True
    )
    check(hexrun, g, expected)


def test_resize(hexrun, start):
    g, x, v = start
    doubled = g.op(
        "Resize",
        x,
        "",
        np.float32([1, 1, 2, 3]),
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    )
    corners = g.op(
        "Resize",
        x,
        "",
        "",
        [2, 11, 11, 9],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    )
    halved = g.op("Resize", x, "", np.float32([0.5]), axes=[0], mode="linear")
    between = (np.repeat(v, 2, axis=2)[:, :, :-1] + np.repeat(v, 2, axis=2)[:, :, 1:]) / 2
    check(
        hexrun,
        g,
        {doubled: v.repeat(2, 2).repeat(3, 3), corners: between, halved: v.mean(0, keepdims=True)},
    )


def test_products(hexrun, start):
    g, x, v = start
    w, bias, stack, vector = normal(9, 19), normal(19), normal(11, 9, 4), normal(9)
    v = v.astype(np.float64)
    expected = {
        g.op("Relu", g.op("Add", g.op("MatMul", x, w), bias)): np.maximum(v @ w + bias, 0),
        g.op("MatMul", x, g.input(w)): v @ w,
        g.op("MatMul", x, stack): v @ stack,
        g.op("MatMul", x, g.op("Transpose", x, perm=[0, 1, 3, 2])): v @ v.swapaxes(2, 3),
        g.op("MatMul", x, vector): v @ vector,
        g.op("MatMul", vector[:6], x): vector[:6] @ v,
    }
    check(hexrun, g, expected)


def test_nothing_to_sum_gives_zeros(hexrun):
    g = Graph()
    x = g.input(np.zeros((3, 0), np.float32))
    check(
        hexrun,
        g,
        {
            g.op("MatMul", x, np.zeros((0, 5), np.float32)): np.zeros((3, 5)),
            g.op("ReduceSum", x, [1]): np.zeros((3, 1)),
        },
    )


def test_large_tensors_are_cut_into_tasks(hexrun):
    v = normal(1, 70, 33, 41) + 100
    g = Graph()
    x = g.op("MaxPool", g.input(v), kernel_shape=[1, 1])
    check(
        hexrun,
        g,
        {g.op("Add", x, x): 2 * v, g.op("ReduceMean", x, keepdims=0): v.mean(dtype=np.float64)},
    )
