"""Attention, QAttention and MultiHeadAttention, against attention in NumPy."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check, kernels
from support.microsoft import MicrosoftGraph, attend, codes, scores, split_heads

X, WEIGHTS, BIAS = normal(2, 3, 10), normal(10, 48) / 3, normal(48)
PAST = normal(2, 2, 2, 4, 8)


def projections(x=X, weights=WEIGHTS, cuts=3):
    flat = x.astype(np.float64) @ weights + BIAS
    return [split_heads(part, 2) for part in np.split(flat, cuts, 2)]


def masks(keys):
    """Each form of a mask, and the keys that it lets through."""
    places = np.arange(keys)
    raw = np.int32(codes(0, 1, 2, 3, keys) | (places == 0))
    ends, starts = np.int32([keys, 2]), np.int32([1, 0])
    before_end = places < ends.reshape(2, 1, 1, 1)
    return [
        (ends, before_end),
        (np.concatenate([ends, starts]), before_end & (places >= starts.reshape(2, 1, 1, 1))),
        (raw[:, 1], raw[:, None, 1:2] > 0),
        (raw, raw[:, None] > 0),
    ]


@pytest.mark.parametrize("fixed", [False, True])
def test_attention_with_each_mask(hexrun, fixed):
    g, (q, k, v) = MicrosoftGraph(), projections()
    operands, bias = [g.input(X, fixed=fixed), WEIGHTS, BIAS], normal(1, 2, 3, 3)

    def node(*more, **attributes):
        return g.microsoft("Attention", *operands, *more, num_heads=2, **attributes)

    wide = projections(cuts=[12, 24])
    expected = {
        node(scale=0.2): attend(scores(q, k, 0.2), v),
        node(unidirectional=1): attend(scores(q, k), v, np.tri(3)),
        node("", "", bias): attend(scores(q, k) + bias, v),
        node(qkv_hidden_sizes=[12, 12, 24]): attend(scores(*wide[:2]), wide[2]),
    }
    for mask, seen in masks(3):
        given = g.input(mask, fixed=fixed)
        expected[node(given)] = attend(scores(q, k), v, seen)
        expected[node(given, mask_filter_value=-2.0)] = attend(scores(q, k) - 2 * ~seen, v)
    check(hexrun, g, expected, tuned=False)


def test_an_encoders_attention_is_one_kernel(hexrun):
    g = MicrosoftGraph()
    y = g.microsoft("Attention", g.input(X), WEIGHTS, BIAS, g.input(np.int32([3, 2])), num_heads=2)
    assert "AttentionMask" in [remark for _, remark in kernels(hexrun, g, y)]


@pytest.mark.parametrize("unidirectional", [0, 1])
def test_attention_with_a_past(hexrun, unidirectional):
    g, (q, k, v) = MicrosoftGraph(), projections()
    present = np.concatenate([PAST, [k, v]], 3)
    mask, seen = masks(7)[2]
    operands = [g.input(X), WEIGHTS, BIAS, g.input(mask), g.input(PAST)]
    y, kept = g.microsoft(
        "Attention", *operands, outputs=2, num_heads=2, unidirectional=unidirectional
    )
    seen = seen & np.tri(3, 7, 4 if unidirectional else 7, bool)
    wanted = attend(scores(q, present[0]), present[1], seen)
    check(hexrun, g, {y: wanted, kept: present}, tuned=False)


@pytest.mark.parametrize("columns", [(), (48,)])
def test_quantised_attention(hexrun, columns):
    x, weights = np.uint8(codes(0, 127, 2, 3, 10)), np.int8(codes(-60, 60, 10, 48))
    scale, zero = np.asarray(codes(1, 9, *columns) / 512, np.float32), np.zeros(columns, np.int8)
    q, k, v = projections((x - 70.0) / 64, weights * scale.astype(np.float64))
    g, (mask, seen) = MicrosoftGraph(), masks(3)[0]
    operands = [g.input(x), weights, BIAS, np.float32(1 / 64), scale, mask, np.uint8(70), zero]
    y = g.microsoft("QAttention", *operands, num_heads=2)
    check(hexrun, g, {y: attend(scores(q, k), v, seen)}, tuned=False)


FLAT = [normal(2, 3, 16), normal(2, 5, 16, seed=1), normal(2, 5, 16, seed=2)]
Q, K, V = (split_heads(x, 2) for x in FLAT)


def multi_head(g, *operands, **attributes):
    return g.microsoft("MultiHeadAttention", *operands, num_heads=2, **attributes)


@pytest.mark.parametrize("fixed", [False, True])
def test_cross_attention(hexrun, fixed):
    g, bias = MicrosoftGraph(), normal(2, 1, 3, 5)
    qkv = [g.input(x, fixed=fixed) for x in FLAT]
    by_head = [g.input(np.ascontiguousarray(x), fixed=fixed) for x in (K, V)]
    q, k, v = (split_heads(x + b, 2) for x, b in zip(FLAT, np.split(BIAS, 3), strict=True))
    expected = {
        multi_head(g, *qkv, scale=0.2): attend(scores(Q, K, 0.2), V),
        multi_head(g, *qkv, BIAS): attend(scores(q, k), v),
        multi_head(g, qkv[0], *by_head, BIAS): attend(scores(q, K), V),
        multi_head(g, *qkv, "", "", bias): attend(scores(Q, K) + bias, V),
        multi_head(g, *qkv, outputs=3)[1]: K,
    }
    for mask, seen in [masks(5)[i] for i in (0, 2, 3)]:
        expected[multi_head(g, *qkv, "", mask)] = attend(scores(Q, K), V, seen)
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("tokens", [1, 3])
def test_self_attention_with_a_past(hexrun, tokens, fixed):
    g = MicrosoftGraph()
    qkv = [g.input(x[:, :tokens], fixed=fixed) for x in FLAT]
    keys, values = np.concatenate([PAST, [K[:, :, :tokens], V[:, :, :tokens]]], 3)
    logits, seen = scores(Q[:, :, :tokens], keys), np.tri(tokens, 4 + tokens, 4)
    outputs = multi_head(g, *qkv, "", "", "", *map(g.input, PAST), outputs=3, unidirectional=1)
    expected = dict(zip(outputs, [attend(logits, values, seen), keys, values], strict=True))
    expected[multi_head(g, *qkv, "", "", "", *PAST, outputs=4)[3]] = logits
    check(hexrun, g, expected, tuned=False)


def test_a_past_that_is_a_buffer(hexrun):
    g, room = MicrosoftGraph(), [(0, 0)] * 3 + [(0, 3), (0, 0)]
    present = np.concatenate([PAST, [K[:, :, :1], V[:, :, :1]]], 3)
    qkv = [g.input(x[:, :1]) for x in FLAT]
    past = [*map(g.input, np.pad(PAST, room)), g.input(np.int32([4]))]
    y, keys, _ = multi_head(g, *qkv, "", "", "", *past, outputs=3, unidirectional=1)
    expected = {
        y: attend(scores(Q[:, :, :1], present[0]), present[1]),
        g.op("Slice", keys, [0], [5], [2]): present[0],
    }
    check(hexrun, g, expected, tuned=False)


def test_packed_inputs(hexrun):
    g, qkv = MicrosoftGraph(), normal(2, 5, 2, 3, 8)
    q, k, v = qkv.transpose(3, 0, 2, 1, 4)
    expected = {
        multi_head(g, g.input(qkv)): attend(scores(q, k), v),
        multi_head(g, g.input(FLAT[0]), g.input(qkv[:, :, :, 1:])): attend(scores(Q, k), v),
    }
    check(hexrun, g, expected, tuned=False)
