"""The layers of language models: attention, rotary embeddings, caches and gates."""

import numpy as np
import pytest

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

# [batch, heads, sequence, width]. Two heads of the queries share each of the keys.
Q, K, V = normal(2, 4, 3, 8), normal(2, 2, 5, 8), normal(2, 2, 5, 6)
AHEAD = np.arange(5) - np.arange(3)[:, None]


def packed(x):
    return x.transpose(0, 2, 1, 3).reshape(len(x), x.shape[2], -1)


def scores(scale=8**-0.5):
    return Q.astype(np.float64) @ K.repeat(2, 1).swapaxes(2, 3) * scale


def attend(logits, seen=True):
    """A query that sees no key gives zeros."""
    powers = np.exp(logits) * seen
    return powers / np.maximum(powers.sum(3, keepdims=True), 1e-300) @ V.repeat(2, 1)


@pytest.mark.parametrize("fixed", [False, True])
def test_attention_with_masks_and_windows(hexrun, fixed):
    mask = np.array([[1, 0, 1, 1, 0], [0] * 5, [0, 0, 0, 0, 1]], bool)
    bias, lengths = normal(2, 1, 3, 5), np.int64([4, 2])
    held = np.arange(5) < lengths.reshape(2, 1, 1, 1)
    g = Graph(25)
    qkv = [g.input(x, fixed=fixed) for x in (Q, K, V)]
    flat = [g.input(packed(x), fixed=fixed) for x in (Q, K, V)]
    expected = {
        g.op("Attention", *qkv): attend(scores()),
        g.op("Attention", *qkv, scale=0.5, is_causal=1): attend(scores(0.5), AHEAD <= 0),
        g.op("Attention", *qkv, g.input(mask)): attend(scores(), mask),
        g.op("Attention", *qkv, mask, is_causal=1): attend(scores(), mask & (AHEAD <= 0)),
        g.op("Attention", *qkv, bias): attend(scores() + bias),
        g.op("Attention", *qkv, bias[..., :4]): attend(scores() + bias, np.arange(5) < 4),
        g.op("Attention", *qkv, softmax_precision=11): attend(scores()),
        g.op("Attention", *qkv, "", "", "", lengths): attend(scores(), held),
        g.op("Attention", *qkv, "", "", "", lengths, is_causal=1): attend(
            scores(), lengths.reshape(2, 1, 1, 1) - 3 >= AHEAD
        ),
        g.op("Attention", *qkv, left_window_size=1, right_window_size=2): attend(
            scores(), (AHEAD >= -1) & (AHEAD <= 2)
        ),
        g.op("Attention", *flat, q_num_heads=4, kv_num_heads=2): packed(attend(scores())),
    }
    check(hexrun, g, expected, tuned=False)


def test_attention_after_a_past(hexrun):
    g = Graph(23)
    new, past = ([g.input(x[:, :, part]) for x in (K, V)] for part in (np.s_[2:], np.s_[:2]))
    outputs = g.op("Attention", g.input(Q), *new, "", *past, is_causal=1, outputs=3)
    wanted = [attend(scores(), AHEAD <= 2), K, V]
    check(hexrun, g, dict(zip(outputs, wanted, strict=True)), tuned=False)


def test_attention_shows_each_of_its_stages(hexrun):
    bias, capped = normal(3, 5), 2 * np.tanh(scores() / 2)
    g = Graph(23)
    operands = [*map(g.input, (Q, K, V)), bias]
    expected = {}
    for mode, stage in enumerate(
        [scores(), capped, capped + bias, arithmetic.softmax(capped + bias, 3)]
    ):
        y, *_, shown = g.op(
            "Attention", *operands, softcap=2.0, qk_matmul_output_mode=mode, outputs=4
        )
        expected |= {y: attend(capped + bias), shown: stage}
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("width", [4, 8])
def test_rotary_embedding(hexrun, interleaved, width):
    angles, places = normal(9, width // 2), np.int64([[0, 8, 3], [5, 5, 1]])
    half = width // 2
    real, imaginary = (np.s_[0:width:2], np.s_[1:width:2])
    if not interleaved:
        real, imaginary = np.s_[:half], np.s_[half:width]
    turned = (Q[..., real] + 1j * Q[..., imaginary]) * np.exp(1j * angles[places])[:, None]
    wanted = Q.copy()
    wanted[..., real], wanted[..., imaginary] = turned.real, turned.imag
    caches = np.cos(angles), np.sin(angles)
    how = {"interleaved": interleaved, "rotary_embedding_dim": width % 8}
    g = Graph(23)
    flat = g.input(packed(Q))
    expected = {
        g.op("RotaryEmbedding", g.input(Q), *caches, g.input(places), **how): wanted,
        g.op("RotaryEmbedding", flat, *(x[places] for x in caches), num_heads=4, **how): packed(
            wanted
        ),
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize(
    ("mode", "starts"), [("linear", None), ("linear", [3, 0]), ("circular", [4, 6])]
)
def test_a_cache_is_updated(hexrun, mode, starts):
    update, wanted = normal(2, 2, 2, 8), K.copy()
    for item, start in enumerate(starts or [0, 0]):
        wanted[item][:, (start + np.arange(2)) % 5] = update[item]
    g = Graph(24)
    given = g.input(np.int64(starts)) if starts else ""
    y = g.op("TensorScatter", g.input(K), g.input(update), given, mode=mode)
    check(hexrun, g, {y: wanted}, tuned=False)


@pytest.mark.parametrize("length", [0, 1, 7])
def test_a_causal_convolution_carries_its_history(hexrun, length):
    x, weights, bias, past = normal(2, 3, length), normal(3, 1, 3), normal(3), normal(2, 3, 4)

    def convolved(history):
        whole = np.concatenate([history, x], 2)
        taps = (weights[:, :, tap] * whole[..., 2 * tap :][..., :length] for tap in range(3))
        return sum(taps), whole[..., length:]

    g = Graph(29)
    first = g.op("CausalConvWithState", g.input(x), weights, dilation=2, outputs=2)
    operands = (g.input(x), weights, bias, g.input(past))
    later = g.op("CausalConvWithState", *operands, dilation=2, activation="silu", outputs=2)
    sums, state = convolved(past)
    sums += bias[:, None]
    wanted = [*convolved(0 * past), sums * arithmetic.sigmoid(sums), state]
    check(hexrun, g, dict(zip(first + later, wanted, strict=True)), tuned=False)


@pytest.mark.parametrize(
    ("rule", "query_heads", "heads", "decays"),
    [("linear", 4, 2, 0), ("gated", 2, 2, 8), ("delta", 2, 4, 0), ("gated_delta", 4, 2, 1)],
)
def test_linear_attention(hexrun, rule, query_heads, heads, decays):
    q, k, v = normal(2, query_heads, 5, 8, seed=1), K / 3, normal(2, heads, 5, 6)
    past, decay, beta = normal(2, heads, 8, 6), -abs(normal(2, heads, 5, decays)), normal(2, 5, 1)
    readers = max(query_heads, heads)
    state, states, outputs = past.astype(np.float64), [], []
    for time in range(5):
        key, update = k[:, :, time, None].repeat(heads // 2, 1), v[:, :, time, None]
        if decays:
            state = state * np.exp(decay[:, :, time, :, None])
        if "delta" in rule:
            update = beta[:, time, None, None] * (update - key @ state)
        state = state + key.swapaxes(2, 3) @ update
        query = q[:, :, time, None].repeat(readers // query_heads, 1)
        outputs.append(query @ state.repeat(readers // heads, 1) / np.sqrt(8))
        states.append(state)
    g = Graph(29)
    results = g.op(
        "LinearAttention",
        *(g.input(packed(x)) for x in (q, k, v)),
        past,
        packed(decay) if decays else "",
        beta if "delta" in rule else "",
        update_rule=rule,
        q_num_heads=query_heads,
        kv_num_heads=2,
        v_num_heads=heads if heads > 2 else 0,
        outputs=3,
    )
    wanted = [packed(np.concatenate(outputs, 2)), state, np.stack(states, 1)]
    check(hexrun, g, dict(zip(results, wanted, strict=True)), tuned=False)


def test_gates_and_experts(hexrun):
    a, b, weights, bias = normal(3, 4), normal(3, 4, seed=1), normal(5, 4, 2), normal(5, 2)
    chosen = np.int64([[4, 0], [1, 1], [2, 4]])
    products = np.einsum("mk,mskn->msn", a, weights[chosen])
    g = Graph(29)
    x = g.input(a)
    expected = {
        g.op("SwiGLU", x, b, alpha=2.0): a * arithmetic.sigmoid(2 * a) * b,
        g.op("GeGLU", x, b): arithmetic.gelu(a) * b,
        g.op("GeGLU", x, b, approximate="tanh"): arithmetic.gelu_tanh(a) * b,
        g.op("GroupedMatMul", x, weights, g.input(chosen)): products,
        g.op("GroupedMatMul", x, weights.swapaxes(1, 2), chosen, bias, transB=1): products
        + bias[chosen],
    }
    check(hexrun, g, expected, tuned=False)
