"""The operators of dynamically quantised models, against arithmetic on the same integers."""

import numpy as np
import pytest

from support.arithmetic import sigmoid
from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph, codes

K, N = 40, 9
STORED, BIAS = np.uint8(codes(0, 255, 2, 3, K)), normal(N)
STORED[0, 0, :2] = 0, 255
X = (np.float32(STORED) - 100) / 32  # Dynamic quantisation finds that scale and zero point again.


def weights(dtype, shape):
    """Returns the integers, their scale and zero point, and the real weights."""
    stored, zero = dtype(codes(0, 60, K, N)), np.asarray(dtype(codes(20, 40, *shape)))
    scale = np.asarray(np.float32(codes(1, 9, *shape)) / np.float32(100))
    return stored, scale, zero, (stored - zero.astype(np.float64)) * scale


@pytest.mark.parametrize("shape", [(), (1,), (N,)])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_matmuls(hexrun, dtype, shape):
    g, (stored, scale, zero, real) = MicrosoftGraph(), weights(dtype, shape)
    x, a, step = g.input(X), g.input(STORED), np.float32(1 / 32)
    expected = {
        g.microsoft("DynamicQuantizeMatMul", x, stored, scale, zero, BIAS): X @ real + BIAS,
        g.microsoft("DynamicQuantizeMatMul", x, stored, scale): X @ (stored * np.float64(scale)),
        g.microsoft("MatMulIntegerToFloat", a, stored, step, scale, np.uint8(100), zero, BIAS): X
        @ real
        + BIAS,
        g.microsoft("MatMulIntegerToFloat", a, stored, scale, step, np.uint8(100)): X
        @ stored
        * np.float64(scale),
    }
    check(hexrun, g, expected)
    ops = [one["op"] for one in hexrun.json("explain", "--model", "model.onnx")["nodes"]]
    assert ops.count("quantized_matmul") == len(expected)


@pytest.mark.parametrize("shape", [(2,), (2, 20)])
def test_lstm(hexrun, shape):
    x, bias, first = normal(4, 3, 6), normal(2, 40), normal(2, 2, 3, 5) / 2
    stored = [np.int8(codes(-60, 60, 2, inputs, 20)) for inputs in (6, 5)]
    scale, zero = np.float32(codes(1, 9, *shape) / 999), np.zeros(shape, np.int8)
    w, r = (one * scale.reshape(2, 1, -1).astype(np.float64) for one in stored)
    y, last = np.zeros((4, 2, 3, 5)), np.zeros((2, 2, 3, 5))
    for side, steps in enumerate([range(4), reversed(range(4))]):
        state, memory = first[:, side]
        for step in steps:
            gates = x[step] @ w[side] + state @ r[side] + bias[side, :20] + bias[side, 20:]
            i, o, f, c = np.split(gates, 4, 1)
            memory = sigmoid(f) * memory + sigmoid(i) * np.tanh(c)
            y[step, side] = state = sigmoid(o) * np.tanh(memory)
        last[:, side] = state, memory
    g = MicrosoftGraph()
    operands = [g.input(x), *stored, bias, "", *first, "", scale, zero, scale, zero]
    attributes = {"direction": "bidirectional", "hidden_size": 5}
    outputs = g.microsoft("DynamicQuantizeLSTM", *operands, outputs=3, **attributes)
    check(hexrun, g, dict(zip(outputs, [y, *last], strict=True)))
