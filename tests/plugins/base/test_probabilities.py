"""Whether an output needs a softmax follows from the graph, and not from its values."""

import re

import numpy as np
import pytest
from onnx import TensorProto

from support.onnx_graph import Graph

X = np.float32([[0.5, 0.25, 0.125, 0.125]])  # Logits, though they add up to 1.
ONE, STEP, ZERO = np.float32(1), np.float32(1 / 256), np.uint8(0)


def moved(g, x):
    column = g.op("Transpose", g.op("Cast", g.op("Sigmoid", x), to=TensorProto.DOUBLE))
    return g.op("Reshape", g.op("Slice", column, [0], [3]), [1, -1])


def averaged(g, x):
    return g.op("Div", g.op("Add", g.op("Softmax", x), g.op("Sigmoid", x)), np.float32(2))


def ensemble(g, x):
    both = g.op("Concat", g.op("Softmax", x), g.op("Softmax", g.op("Neg", x)), axis=0)
    return g.op("Mul", g.op("ReduceSum", both, [0]), np.float32(0.5))


def in_halves(g, x):
    half = g.op("Softmax", g.op("Cast", x, to=TensorProto.FLOAT16))
    return g.op("Mul", g.op("Add", half, half), np.float16(0.5))


def thresholded(g, x):
    return g.op("Mul", g.op("Sigmoid", x), g.op("Cast", g.op("Greater", x, STEP), to=1))


def by_hand(g, x):
    powers = g.op("Exp", x)
    return g.op("Div", powers, g.op("ReduceSum", powers, [1]))


def quantized(g, x):
    return g.op(
        "DequantizeLinear", g.op("QuantizeLinear", g.op("Sigmoid", x), STEP, ZERO), STEP, ZERO
    )


def after_a_branch(g, x):
    inner = Graph(prefix="inner_")
    body = inner.body([], inner.op("Sigmoid", x))
    return g.op("Flatten", g.op("If", g.input(np.array(True)), then_branch=body, else_branch=body))


@pytest.mark.parametrize(
    ("build", "are_probabilities"),
    [
        (lambda g, x: g.op("Softmax", x), True),
        (lambda g, x: g.op("Exp", g.op("LogSoftmax", x)), True),
        (lambda g, x: g.op("Div", ONE, g.op("Add", g.op("Exp", g.op("Neg", x)), ONE)), True),
        (lambda g, x: g.op("Exp", g.op("Sub", x, g.op("ReduceLogSumExp", x, [1]))), True),
        (lambda g, x: g.op("LpNormalization", g.op("Sigmoid", x), p=1), True),
        (lambda g, x: g.op("MatMul", g.op("Softmax", x), np.float32(np.tri(4, 2, -1))), True),
        (lambda g, x: g.op("Pow", g.op("Relu", g.op("Sigmoid", x)), np.float32(0.7)), True),
        (lambda g, x: g.op("Pad", g.op("Sigmoid", x), [0, 1, 0, 0]), True),
        (lambda g, x: g.op("Div", g.op("Add", g.op("Tanh", x), ONE), 2 * np.ones(1, "f4")), True),
        (lambda g, x: g.op("Hardmax", x), True),
        (ensemble, True),
        (in_halves, True),
        (thresholded, True),
        (moved, True),
        (averaged, True),
        (by_hand, True),
        (quantized, True),
        (after_a_branch, True),
        (lambda g, x: g.op("Relu", x), False),
        (lambda g, x: g.op("Tanh", x), False),
        (lambda g, x: g.op("MatMul", g.op("Sigmoid", x), np.float32(np.eye(4) - 0.5)), False),
        (lambda g, x: g.op("LogSoftmax", x), False),
        (lambda g, x: g.op("Mul", g.op("Sigmoid", x), np.float32(1.5)), False),
        (lambda g, x: g.op("Concat", g.op("Sigmoid", x), x, axis=1), False),
    ],
)
def test_the_best_class(hexrun, build, are_probabilities):
    g = Graph()
    options = g.save(hexrun, build(g, g.input(X)))
    scores = np.float64(hexrun.outputs(*options)[0])
    wanted = scores if are_probabilities else np.exp(scores) / np.exp(scores).sum()
    shown = re.search(r"([\d.]+) ?%", hexrun(*options, "--top", 1).stdout)[1]
    assert float(shown) == pytest.approx(100 * wanted.max(), abs=0.06)
