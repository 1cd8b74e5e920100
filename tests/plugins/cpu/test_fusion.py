"""Rewrites and fusion: that they happen, and that their near misses keep the answer."""

import numpy as np
import pytest

from support import arithmetic
from support.arithmetic import per_channel, sigmoid
from support.command import normal
from support.devices import check, kernels
from support.onnx_graph import Graph

X, W, BIAS = normal(2, 10, 5, 7), normal(10, 10, 3, 3) / 8, normal(10)
PADS = {"pads": [1, 1, 1, 1]}
CONV = arithmetic.conv(X, W, BIAS, **PADS)
COPY = ("copy", "")

ACTIVATIONS = {
    "none": (lambda g, x: x, lambda x: x),
    "relu": (lambda g, x: g.op("Relu", x), lambda x: np.maximum(x, 0)),
    "clip": (
        lambda g, x: g.op("Clip", x, np.float32(-1), np.float32(0.5)),
        lambda x: np.clip(x, -1, 0.5),
    ),
    "silu": (lambda g, x: g.op("Mul", g.op("Sigmoid", x), x), lambda x: x * sigmoid(x)),
    "leaky": (lambda g, x: g.op("LeakyRelu", x, alpha=1.5), lambda x: np.where(x < 0, 1.5 * x, x)),
}


def start():
    g = Graph()
    x = g.input(X)
    return g, x, g.op("Conv", x, W, BIAS, **PADS)


@pytest.mark.parametrize("before", ACTIVATIONS)
@pytest.mark.parametrize("after", ["none", "clip", "silu"])
@pytest.mark.parametrize("group", [1, 10])
def test_activations_around_a_residual_are_one_kernel(hexrun, before, after, group):
    w = W[:, : 10 // group]
    g = Graph()
    x = g.input(X)
    y = ACTIVATIONS[before][0](g, g.op("Conv", x, w, BIAS, group=group, **PADS))
    y = ACTIVATIONS[after][0](g, g.op("Add", x, y))
    wanted = ACTIVATIONS[before][1](arithmetic.conv(X, w, BIAS, group=group, **PADS))
    check(hexrun, g, {y: ACTIVATIONS[after][1](X + wanted)})
    assert len([row for row in kernels(hexrun, g, y) if row != COPY]) == 1


@pytest.mark.parametrize("shape", [(10, 1, 1), (2, 1, 5, 7), (7,), (), (3, 2, 10, 5, 7)], ids=str)
@pytest.mark.parametrize("fed", [True, False])
def test_a_sum_that_broadcasts(hexrun, shape, fed):
    term = normal(*shape, seed=1) if shape else np.array(2, np.float32)
    g, _, conv = start()
    y = g.op("Relu", g.op("Add", conv, g.input(term) if fed else term))
    check(hexrun, g, {y: np.maximum(CONV + term, 0)})


@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_batch_norm_folds_into_grouped_weights(hexrun, kind):
    w = W[:, :5]
    scale, shift, mean, variance = (normal(10, seed=i) for i in range(1, 5))
    g = Graph()
    conv = g.op(kind, g.input(X), w, BIAS, group=2)
    y = g.op("Relu", g.op("BatchNormalization", conv, scale, shift, mean, variance**2, epsilon=0.1))
    plain = (arithmetic.conv if kind == "Conv" else arithmetic.conv_transpose)(X, w, BIAS, group=2)
    normalised = (plain - per_channel(mean, X)) * per_channel(scale / np.sqrt(variance**2 + 0.1), X)
    check(hexrun, g, {y: np.maximum(normalised + per_channel(shift, X), 0)})
    assert kernels(hexrun, g, y) == [COPY, ("gemm", "3x3p0s1g2d1BiasRelu"), COPY]


def test_a_tensor_that_is_read_elsewhere_is_not_swallowed(hexrun):
    g, _, conv = start()
    scaled = g.op("Mul", conv, np.float32(-2))
    gate = g.op("Sigmoid", scaled)
    gated = g.op("Mul", scaled, gate)
    check(hexrun, g, {conv: CONV, gate: sigmoid(-2 * CONV), gated: -2 * CONV * sigmoid(-2 * CONV)})


def test_an_infinite_factor_is_not_folded(hexrun):
    g, _, conv = start()
    check(hexrun, g, {g.op("Mul", conv, np.float32(np.inf)): CONV * np.inf})


def test_nan_passes_through_a_fused_relu(hexrun):
    g = Graph()
    y = g.op(
        "Relu", g.op("Conv", g.input(np.float32([[[np.nan, -1, 1]]])), np.float32([[[2]], [[3]]]))
    )
    check(hexrun, g, {y: [[[np.nan, 0, 2], [np.nan, 0, 3]]]})


def test_split_and_concat_copy_nothing(hexrun):
    small, mix = normal(7, 7, 3, 3), normal(4, 17, 1, 1)
    g, _, conv = start()
    left, right = g.op("Split", conv, [3, 7], axis=1, outputs=2)
    y = g.op("Conv", g.op("Concat", left, right, g.op("Conv", right, small, **PADS), axis=1), mix)
    joined = np.concatenate([CONV, arithmetic.conv(CONV[:, 3:], small, **PADS)], axis=1)
    check(hexrun, g, {y: arithmetic.conv(joined, mix)})
    assert [kernel for kernel, _ in kernels(hexrun, g, y)] == [
        "copy",
        "gemm",
        "gemm",
        "gemm",
        "copy",
    ]


@pytest.mark.parametrize("axis", range(4))
def test_a_part_of_several_concatenations(hexrun, axis):
    g, x, conv = start()
    first = g.op("Concat", conv, x, conv, axis=axis)
    second = g.op("Neg", g.op("Concat", first, conv, axis=axis))
    check(
        hexrun,
        g,
        {
            second: -np.concatenate([CONV, X, CONV, CONV], axis),
            first: np.concatenate([CONV, X, CONV], axis),
        },
    )


def test_a_round_trip_through_bytes_gives_no_negative_zero(hexrun):
    g = Graph()
    step, zero = np.float32(0.5), np.uint8(117)
    small = g.op("Mul", g.input(np.float32([-1, 1, -0.0])), np.float32(0.01))
    y = g.op("DequantizeLinear", g.op("QuantizeLinear", small, step, zero), step, zero)
    check(hexrun, g, {g.op("Div", np.float32(1), y): np.full(3, np.inf)})
