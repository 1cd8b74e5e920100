"""The GELUs, and the fused norms, convolutions and matmuls, against their formulas."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph, codes, rms_norm

X = normal(2, 3, 8)
GAMMA, BETA, BIAS = normal(3, 8)


def test_gelus(hexrun):
    g = MicrosoftGraph()
    x = g.input(X)
    expected = {
        g.microsoft("Gelu", x): arithmetic.gelu(X),
        g.microsoft("BiasGelu", x, BIAS): arithmetic.gelu(X + BIAS),
        g.microsoft("FastGelu", x): arithmetic.gelu_tanh(X),
        g.microsoft("FastGelu", x, BIAS): arithmetic.gelu_tanh(X + BIAS),
        g.microsoft("QuickGelu", x): X * arithmetic.sigmoid(1.702 * X),
        g.microsoft("QuickGelu", x, alpha=1.0): X * arithmetic.sigmoid(X),
    }
    check(hexrun, g, expected)


@pytest.mark.parametrize("shape", [(2, 3, 8), (1, 3, 8), (3, 8)])
def test_skip_norms(hexrun, shape):
    g, skip = MicrosoftGraph(), normal(*shape, seed=1)
    operands, total = [g.input(X), g.input(skip), GAMMA], X + skip + BIAS
    full = g.microsoft("SkipLayerNormalization", *operands, BETA, BIAS, outputs=4, epsilon=1e-5)
    simple = g.microsoft(
        "SkipSimplifiedLayerNormalization", *operands, BIAS, outputs=4, epsilon=0.5
    )
    expected = {
        g.microsoft("SkipLayerNormalization", *operands, epsilon=1e-5): arithmetic.layer_norm(
            X + skip, 2
        )
        * GAMMA,
        g.microsoft("SkipSimplifiedLayerNormalization", *operands): rms_norm(X + skip, 0) * GAMMA,
        full[0]: arithmetic.layer_norm(total, 2) * GAMMA + BETA,
        full[1]: total.mean(2, keepdims=True),
        full[2]: (total.var(2, keepdims=True) + 1e-5) ** -0.5,
        full[3]: total,
        simple[0]: rms_norm(total, 0.5) * GAMMA,
        simple[2]: ((total**2).mean(2, keepdims=True) + 0.5) ** -0.5,
        simple[3]: total,
    }
    check(hexrun, g, expected)


IDS, SEGMENTS = np.int32(codes(0, 6, 2, 3)), np.int32(codes(0, 1, 2, 3))
MASK = np.int32([[1, 1, 1], [1, 0, 0]])


def test_embedding_norm(hexrun):
    g, (words, places, segments) = MicrosoftGraph(), [normal(n, 8) for n in (7, 5, 2)]
    ids, positions = g.input(IDS), np.int32([[4, 0, 2]])

    def node(*operands):
        return g.microsoft("EmbedLayerNormalization", ids, *operands, outputs=3, epsilon=1e-5)

    outputs = node(g.input(SEGMENTS), words, places, segments, GAMMA, BETA, g.input(MASK))
    total = words[IDS] + places[:3] + segments[SEGMENTS]
    wanted = [arithmetic.layer_norm(total, 2) * GAMMA + BETA, [3, 1], total]
    expected = dict(zip(outputs, wanted, strict=True))
    _, lengths, total = node("", words, places, "", GAMMA, BETA, "", g.input(positions))
    check(
        hexrun, g, expected | {lengths: [0, 0], total: words[IDS] + places[positions]}, tuned=False
    )


def test_quantised_embedding_norm(hexrun):
    stored = [
        np.uint8(codes(0, 255, *shape, seed=i))
        for i, shape in enumerate([(7, 8), (5, 8), (2, 8), (8,), (8,)])
    ]
    scales, zeros = np.float32([0.01, 0.02, 0.03, 0.04, 0.05]), np.uint8([120, 3, 200, 90, 128])
    words, places, segments, gamma, beta = (
        (x - float(zero)) * scale for x, scale, zero in zip(stored, scales, zeros, strict=True)
    )
    g = MicrosoftGraph()
    operands = [g.input(IDS), g.input(SEGMENTS), *stored, g.input(MASK), *scales, *zeros]
    y, lengths = g.microsoft("QEmbedLayerNormalization", *operands, outputs=2, epsilon=1e-5)
    unit = arithmetic.layer_norm(words[IDS] + places[:3] + segments[SEGMENTS], 2)
    check(hexrun, g, {y: unit * gamma + beta, lengths: [3, 1]}, tuned=False)


def test_convolution_with_each_activation(hexrun):
    g, image, weights, bias = (
        MicrosoftGraph(),
        normal(1, 4, 5, 6),
        normal(6, 2, 3, 3) / 4,
        normal(6),
    )
    window = {"pads": [1, 0, 1, 2], "strides": [2, 1], "group": 2}
    y, x = arithmetic.conv(image, weights, bias, **window), g.input(image)

    def node(activation, *more, **attributes):
        return g.microsoft(
            "FusedConv", x, weights, bias, *more, activation=activation, **window, **attributes
        )

    expected = {
        node("Relu"): np.maximum(y, 0),
        node("Relu", g.input(normal(*y.shape))): np.maximum(y + normal(*y.shape), 0),
        node("Tanh"): np.tanh(y),
        node("Sigmoid"): arithmetic.sigmoid(y),
        node("LeakyRelu", activation_params=[0.25]): np.maximum(y, y / 4),
        node("Clip", activation_params=[-0.5, 1.0]): np.clip(y, -0.5, 1),
        node("HardSigmoid", activation_params=[0.25, 0.4]): np.clip(y / 4 + 0.4, 0, 1),
    }
    check(hexrun, g, expected)


def test_gemm_with_each_activation(hexrun):
    g, weights, bias = MicrosoftGraph(), normal(5, 8), normal(5)
    y, x = X[0].astype(np.float64) @ weights.T / 2 + 3 * bias, g.input(X[0])

    def node(activation, **parameters):
        attributes = {f"activation_{name}": value for name, value in parameters.items()}
        attributes |= {"transB": 1, "alpha": 0.5, "beta": 3.0, "activation": activation}
        return g.microsoft("FusedGemm", x, weights, bias, **attributes)

    expected = {
        node("Relu"): np.maximum(y, 0),
        node("LeakyRelu", alpha=0.25): np.maximum(y, y / 4),
        node("Elu", alpha=2.0): np.where(y > 0, y, 2 * np.expm1(y)),
        node("Selu", alpha=2.0, gamma=3.0): 3 * np.where(y > 0, y, 2 * np.expm1(y)),
        node("Softplus"): np.logaddexp(y, 0),
        node("Softsign"): y / (1 + abs(y)),
        node("ThresholdedRelu", alpha=0.5): y * (y > 0.5),
        node("ScaledTanh", alpha=2.0, beta=0.5): 2 * np.tanh(y / 2),
        node("ParametricSoftplus", alpha=2.0, beta=0.5): 2 * np.logaddexp(y / 2, 0),
    }
    check(hexrun, g, expected, tuned=False)


def test_matmul_with_transposes(hexrun):
    g, a, b = MicrosoftGraph(), normal(2, 3, 4, 5), normal(2, 3, 5, 6)

    def node(left, right, kind="FusedMatMul", **attributes):
        operands = [g.input(np.ascontiguousarray(x)) for x in (left, right)]
        return g.microsoft(kind, *operands, **attributes)

    y = a.astype(np.float64) @ b
    expected = {
        node(a, b, alpha=0.25): y / 4,
        node(a.swapaxes(2, 3), b.swapaxes(2, 3), transA=1, transB=1): y,
        node(a, b.swapaxes(2, 3), "TransposeMatMul", transB=1): y,
        node(a.transpose(2, 0, 1, 3), b, transBatchA=1): y,
        node(a, b.transpose(3, 0, 1, 2), transBatchB=1, transB=1): y,
        node(a[0, 0, 0], b[0, 0], transA=1): y[0, 0, 0],
    }
    check(hexrun, g, expected)
