"""MoE and QMoE, against a loop over each token's experts."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph, codes, packed, per_element

EXPERTS, WIDTH, INNER = 4, 32, 48
X, SCORES = normal(2, 3, WIDTH), normal(6, EXPERTS)
PROBABILITIES = arithmetic.softmax(SCORES, 1)
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "swiglu_limit": 1.5,
    "activation_alpha": 1.7,
    "activation_beta": 1.0,
}


def swiglu(x):
    gates, values = np.minimum(x[::2], 1.5), np.clip(x[1::2], -1.5, 1.5)
    return gates * arithmetic.sigmoid(1.7 * gates) * (values + 1)


def mixed(first, second, activation, shares, normalize):
    """Each layer is its weights and its bias. Two experts serve each token."""
    rows = []
    for x, own, share in zip(X.reshape(6, WIDTH).astype(np.float64), SCORES, shares, strict=True):
        best = np.argsort(own)[-2:]
        outputs = [
            second[0][e] @ activation(first[0][e] @ x + first[1][e]) + second[1][e] for e in best
        ]
        rows.append(share[best] @ outputs / (share[best].sum() if normalize else 1))
    return np.reshape(rows, X.shape)


@pytest.mark.parametrize("normalize", [0, 1])
@pytest.mark.parametrize(
    ("attributes", "activation"),
    [
        ({"activation_type": "relu"}, lambda x: np.maximum(x, 0)),
        ({"activation_type": "gelu"}, arithmetic.gelu_tanh),
        ({"activation_type": "silu"}, lambda x: x * arithmetic.sigmoid(x)),
        (SWIGLU, swiglu),
    ],
)
def test_float_experts(hexrun, attributes, activation, normalize):
    g, outputs = MicrosoftGraph(), INNER * (2 if activation is swiglu else 1)
    first = normal(EXPERTS, outputs, WIDTH) / 5, normal(EXPERTS, outputs)
    second = normal(EXPERTS, WIDTH, INNER) / 5, normal(EXPERTS, WIDTH)
    operands = [g.input(X), g.input(SCORES), *first, *second]
    y = g.microsoft("MoE", *operands, k=2, normalize_routing_weights=normalize, **attributes)
    check(hexrun, g, {y: mixed(first, second, activation, PROBABILITIES, normalize)}, tuned=False)


def test_gates_and_values_that_are_not_interleaved(hexrun):
    first = normal(EXPERTS, 2 * INNER, WIDTH) / 5, normal(EXPERTS, 2 * INNER)
    second = normal(EXPERTS, WIDTH, INNER) / 5, normal(EXPERTS, WIDTH)
    gates, values = ([x[:, start::2] for x in first] for start in (0, 1))
    halves = [np.concatenate(pair, 1) for pair in zip(gates, values, strict=True)]
    g = MicrosoftGraph()
    given, wanted = (
        [g.input(X), g.input(SCORES)],
        mixed(first, second, swiglu, PROBABILITIES, False),
    )
    expected = {
        g.microsoft("MoE", *given, *halves, *second, k=2, **SWIGLU | {"swiglu_fusion": 2}): wanted,
        g.microsoft(
            "MoE", *given, *gates, *second, *values, k=2, **SWIGLU | {"swiglu_fusion": 0}
        ): wanted,
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("bits", "block"), [(4, 0), (4, 16), (8, 0)])
def test_quantised_experts(hexrun, bits, block, has_zeros):
    g, layers, operands, zero_points = MicrosoftGraph(), [], [], []
    for outputs, inputs in [(2 * INNER, WIDTH), (WIDTH, INNER)]:
        blocks = (EXPERTS, outputs, inputs // block if block else 1)
        stored, scales = codes(0, 2**bits - 1, EXPERTS, outputs, inputs), normal(*blocks) / 2**bits
        zeros = codes(0, 2**bits - 1, *blocks) if has_zeros else np.full(blocks, 2 ** (bits - 1))
        centres, steps = (per_element(x, block or inputs, inputs) for x in (zeros, scales))
        layers.append(((stored - centres) * steps, normal(EXPERTS, outputs)))
        operands += [packed(stored, bits), scales if block else scales[..., 0], layers[-1][1]]
        zero_points.append(packed(zeros if block else zeros[..., 0], bits) if has_zeros else "")
    operands = [g.input(X), g.input(SCORES), *operands, "", "", "", *zero_points]
    attributes = (
        SWIGLU | {"k": 2, "expert_weight_bits": bits} | ({"block_size": block} if block else {})
    )
    shares = np.abs(normal(6, EXPERTS, seed=1))
    expected = {
        g.microsoft("QMoE", *operands, **attributes): mixed(*layers, swiglu, PROBABILITIES, True),
        g.microsoft("QMoE", *operands, "", shares, **attributes): mixed(
            *layers, swiglu, shares, False
        ),
    }
    check(hexrun, g, expected, tuned=False, tolerance=3e-5)
