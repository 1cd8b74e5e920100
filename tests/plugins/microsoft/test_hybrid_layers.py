"""The convolutions, recurrences and gates of hybrid language models, against their formulas."""

import numpy as np
import pytest

from support import arithmetic
from support.arithmetic import sigmoid
from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph, rms_norm

X, GATE = normal(2, 2, 3, 8)


def test_causal_convolution(hexrun):
    g, weights, bias, past = MicrosoftGraph(), normal(3, 1, 4), normal(3), normal(2, 3, 3)
    whole = np.concatenate([past, X], 2)
    operands = [g.input(X), weights, bias, g.input(past)]
    y, state = g.microsoft(
        "CausalConvWithState", *operands, outputs=2, ndim=1, activation="silu", state_window=0
    )
    wanted = arithmetic.conv(whole, weights, bias, group=3)
    check(hexrun, g, {y: wanted * sigmoid(wanted), state: whole[..., -3:]}, tuned=False)


@pytest.mark.parametrize(
    ("query_heads", "key_heads", "heads"), [(2, 2, 2), (4, 2, 2), (2, 2, 4), (2, 4, 4)]
)
def test_linear_attention(hexrun, query_heads, key_heads, heads):
    q, k, v = (
        normal(1, 3, query_heads, 4),
        normal(1, 3, key_heads, 4, seed=1) / 2,
        normal(1, 3, heads, 5),
    )
    past, decay, rate = (
        normal(1, heads, 4, 5),
        -abs(normal(1, 3, heads)),
        sigmoid(normal(1, 3, heads)),
    )
    state, rows, most = past[0].astype(np.float64), [], max(query_heads, heads)
    for t in range(3):
        key = k[0, t].repeat(heads // key_heads, 0)
        state = state * np.exp(decay[0, t])[:, None, None]
        change = (v[0, t] - np.einsum("hk,hkv->hv", key, state)) * rate[0, t][:, None]
        state = state + np.einsum("hk,hv->hkv", key, change)
        query = q[0, t].repeat(most // query_heads, 0) / 2
        rows.append(np.einsum("hk,hkv->hv", query, state.repeat(most // heads, 0)))
    g = MicrosoftGraph()
    operands = [
        g.input(np.float32(x))
        for x in [*(x.reshape(1, 3, -1) for x in (q, k, v)), past, decay, rate]
    ]
    y, present = g.microsoft(
        "LinearAttention", *operands, outputs=2, q_num_heads=query_heads, kv_num_heads=heads
    )
    check(hexrun, g, {y: np.reshape(rows, (1, 3, -1)), present: state[None]}, tuned=False)


def test_gates(hexrun):
    g, (bias, factor), scale = MicrosoftGraph(), normal(2, 8), normal(4)
    x, gate = g.input(X), g.input(GATE)
    decay, rate = g.microsoft("LinearAttentionGate", x, bias, factor, gate, outputs=2)
    unit = (rms_norm(X.reshape(2, 3, 2, 4), 1e-5) * scale).reshape(X.shape)
    expected = {
        decay: factor * np.logaddexp(X + bias, 0),
        rate: sigmoid(GATE),
        g.microsoft("GatedRMSNorm", x, scale, gate): unit * GATE * sigmoid(GATE),
        g.microsoft("GatedRMSNorm", x, scale, gate, activation="sigmoid"): unit * sigmoid(GATE),
        g.microsoft("GatedAdd", x, gate, X[..., :1]): X + GATE * X[..., :1],
    }
    check(hexrun, g, expected, tuned=False)


def test_positions_after_a_convolution_are_still_length_arithmetic(hexrun):
    g = MicrosoftGraph()
    x = g.op("Gather", normal(9, 16), g.input(np.int64([[1, 4]])))
    channels = g.op("Transpose", g.op("MatMul", x, normal(16, 16)), perm=[0, 2, 1])
    mixed, _ = g.microsoft("CausalConvWithState", channels, normal(16, 1, 3), outputs=2)
    x = g.op("Add", x, g.op("Transpose", g.op("Mul", mixed, channels), perm=[0, 2, 1]))
    past = [g.input(normal(1, 2, 3, 8)) for _ in range(2)]
    operands = [x, x, x, *past, g.input(np.int32([4])), g.input(np.int32([5]))]
    outputs = g.microsoft("GroupQueryAttention", *operands, outputs=3, num_heads=2, kv_num_heads=2)
    nodes = hexrun.json("explain", *g.save(hexrun, *outputs)[:2])["nodes"]
    own = [node for node in nodes if node["source_op"] == "GroupQueryAttention"]
    assert all("length arithmetic" in node["reason"] for node in own if node["op"] == "sub")
    assert "sub" in [node["op"] for node in own]
