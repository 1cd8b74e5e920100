"""Expanded forms are recognised, and forms that only look like them are left alone."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check, kernels
from support.formulas import Formula, formula_of
from support.onnx_graph import Graph

X = 2 * normal(3, 7, 37)
ROOT = np.sqrt(2 / np.pi)


def layer_norm(x, axis=-1, epsilon=1e-5):
    centred = x - x.reduce("Mean", axis)
    return centred / ((centred**2).reduce("Mean", axis) + epsilon).op("Sqrt")


def softmax(x, axis, summed):
    powers = (x - x.reduce("Max", axis)).op("Exp")
    return powers / powers.reduce("Sum", summed)


def relu6(x):
    return x.op("Clip", np.float32(0), np.float32(6))


RECOGNISED = [
    ("Gelu", lambda x: x * ((x / np.sqrt(2)).op("Erf") + 1) * 0.5),
    ("Gelu", lambda x: x * 0.5 * ((x * np.sqrt(0.5)).op("Erf") + 1)),
    ("Gelu", lambda x: ((x / np.sqrt(2)).op("Erf") * 0.5 + 0.5) * x),
    ("GeluTanh", lambda x: x * 0.5 * (((x + x**3 * 0.044715) * ROOT).op("Tanh") + 1)),
    ("GeluTanh", lambda x: x * ((x * ROOT * (x * x * 0.044715 + 1)).op("Tanh") + 1) / 2),
    ("HardSwish", lambda x: x * relu6(x + 3) / 6),
    ("HardSwish", lambda x: relu6(x + 2) / 6 * x),
    ("Silu", lambda x: x * (x * 1).op("Sigmoid")),
    ("LayerNormMulAdd", lambda x: layer_norm(x) * normal(37) + normal(37)),
    ("LayerNorm", lambda x: layer_norm(x, 1, 0.1)),
    ("LayerNorm", lambda x: x * ((x * x).reduce("Mean", -1) + 1e-6).op("Sqrt").op("Reciprocal")),
    ("Softmax", lambda x: softmax(x, 1, 1)),
]

NEAR_MISSES = [
    lambda x: x * ((x / 1.41).op("Erf") + 1) * 0.5,
    lambda x: x * ((x / np.sqrt(2)).op("Erf") + 2) * 0.5,
    lambda x: (x + 1) * ((x / np.sqrt(2)).op("Erf") + 1) * 0.5,
    lambda x: x * ((x / np.sqrt(2)).op("Erf") + 1) * np.full((1, 1, 1, 1), 0.5, np.float32),
    lambda x: x * 0.5 * (((x + x**2 * 0.044715) * ROOT).op("Tanh") + 1),
    lambda x: x * relu6(x + 3) / 5,
    lambda x: x * (x * 1.702).op("Sigmoid"),
    lambda x: (x - x.reduce("Mean", 1)) / ((x**2).reduce("Mean", 1) + 1e-5).op("Sqrt"),
    lambda x: x / ((x**2).reduce("Mean", 1).op("Sqrt") + 0.1),
    lambda x: layer_norm(x - x.reduce("Mean", 0), 2) * normal(7, 1),
    lambda x: softmax(x, 1, 2),
]


def remarks(hexrun, y):
    return [remark for kernel, remark in kernels(hexrun, y.graph, y.name) if kernel != "copy"]


@pytest.mark.parametrize(("remark", "formula"), RECOGNISED)
def test_an_expanded_form_becomes_one_kernel(hexrun, remark, formula):
    y = formula(formula_of(X))
    check(hexrun, y.graph, {y.name: y.value}, tuned=False)
    assert remarks(hexrun, y) == [remark]


@pytest.mark.parametrize("formula", NEAR_MISSES)
def test_a_near_miss_keeps_its_own_value(hexrun, formula):
    y = formula(formula_of(X))
    check(hexrun, y.graph, {y.name: y.value}, tuned=False)


def test_layer_norm_far_from_zero(hexrun):
    g = Graph()
    y = g.op("LayerNormalization", g.input(X + 1e4), np.ones(37, np.float32))
    (got,) = hexrun.outputs(*g.save(hexrun, y))
    np.testing.assert_allclose(got, arithmetic.layer_norm(X + 1e4, -1), atol=1e-5)


@pytest.mark.parametrize(
    ("queries", "keys", "mask"),
    [
        ((2, 3, 13, 8), (2, 3, 19, 8), None),
        ((2, 3, 13, 8), (2, 1, 19, 8), (2, 1, 1, 19)),
        ((50, 5), (41, 5), (50, 41)),
        ((3, 1, 4), (3, 1, 4), (2, 1, 7, 1)),
        ((2, 3, 4), (2, 0, 4), None),
    ],
)
def test_attention_is_one_kernel(hexrun, queries, keys, mask):
    q = formula_of(normal(*queries))
    k, v = (formula_of(normal(*keys, seed=seed), q.graph) for seed in (1, 2))
    scores = (q * 0.5) @ k.transposed() / 3
    if mask:
        hidden = np.where(normal(*mask) > 1, -np.inf, normal(*mask, seed=1)).astype(np.float32)
        scores = formula_of(hidden, q.graph) + scores
    y = scores.op("Softmax") @ v
    check(hexrun, y.graph, {y.name: y.value})
    assert remarks(hexrun, y) == ["AttentionMask" if mask else "Attention"]


@pytest.mark.parametrize(("pads", "steps"), [([0, 0], 1), ([1, 1], 2)])
def test_a_shift_is_folded_into_a_convolution_only_if_it_is_not_padded(hexrun, pads, steps):
    g = Graph()
    x, w = Formula(g, g.op("Relu", g.input(X)), np.maximum(X, 0)) * 3 + 2, normal(5, 7, 3)
    y = Formula(
        x.graph, x.graph.op("Conv", x.name, w, pads=pads), arithmetic.conv(x.value, w, pads=pads)
    )
    check(hexrun, y.graph, {y.name: y.value})
    assert any("Add" in remark for remark in remarks(hexrun, y)) == (steps > 1)


def test_a_shift_that_cancels_its_input_stays_before_the_convolution(hexrun):
    g = Graph()
    holes = g.op("Sub", np.float32(1), g.input(np.ones_like(X)))
    check(hexrun, g, {g.op("Conv", holes, normal(5, 7, 3)): np.zeros((3, 5, 35))})


@pytest.mark.parametrize("fill", [0, 1])
def test_zeros_around_a_convolutions_input_become_its_pads(hexrun, fill):
    g = Graph()
    padded = g.op("Pad", g.input(X), [0, 0, 2, 0, 0, 1], np.float32(fill))
    y = g.op("Conv", padded, normal(5, 7, 3), pads=[1, 0])
    wide = np.pad(X, [(0, 0), (0, 0), (2, 1)], constant_values=fill)
    check(hexrun, g, {y: arithmetic.conv(wide, normal(5, 7, 3), pads=[1, 0])})
    assert ("gemm", "3p1:0s1g1d1" if fill else "3p3:1s1g1d1") in kernels(hexrun, g, y)


def test_a_transposed_convolution_of_few_channels_becomes_pointwise(hexrun):
    x, w, b = normal(2, 5, 4, 3), normal(5, 2, 2, 3), normal(2)
    g = Graph()
    y = g.op("ConvTranspose", g.input(x), w, b, strides=[2, 3])
    check(hexrun, g, {y: arithmetic.conv_transpose(x, w, b, strides=[2, 3])})
    assert ("gemm", "1x1p0s1g1d1Bias") in kernels(hexrun, g, y)


def test_a_huge_term_that_rounds_stays_where_it_is(hexrun):
    g = Graph()
    one, magic = np.ones((1, 1, 1), np.float32), np.float32(1.5 * 2**23)
    rounded = g.op("Sub", g.op("Add", g.op("Conv", g.input(X[:, :1]), one), magic), magic)
    check(hexrun, g, {g.op("Conv", rounded, one): np.rint(X[:, :1])})


def test_a_gate_that_rounds_its_argument_is_no_activation(hexrun):
    g = Graph()
    x, magic = g.input(X), np.float32(1.5 * 2**23)
    gate = g.op("Sigmoid", g.op("Add", g.op("Add", x, magic), -magic))
    check(hexrun, g, {g.op("Mul", x, gate): X * arithmetic.sigmoid(np.rint(X))})


def test_equal_nodes_are_computed_once(hexrun):
    x = formula_of(X)
    y = (x * 2).op("Tanh") - (x * 2).op("Tanh") * (x * 3).op("Tanh")
    check(hexrun, y.graph, {y.name: y.value})
    assert "".join(remarks(hexrun, y)).count("Tanh") == 2
