"""Attention with a running softmax: both kernels, each kind of mask, and the blocks' edges."""

import numpy as np
import pytest

from support.command import assert_close, normal
from support.decoders import attention, bias_of, causal
from support.devices import check, kernels
from support.onnx_graph import Graph

LEAST = np.finfo(np.float32).min


def operands(heads, kv_heads, queries, keys, size, batch=2):
    return (
        normal(batch, heads, queries, size),
        normal(batch, kv_heads, keys, size, seed=1),
        normal(batch, kv_heads, keys, size + 3, seed=2),
    )


@pytest.mark.parametrize(
    ("heads", "kv_heads", "queries", "past", "size"),
    [
        (1, 1, 1, 0, 1),
        (2, 1, 1, 30, 7),
        (9, 3, 1, 481, 64),
        (5, 1, 1, 1300, 20),
        (2, 2, 8, 72, 16),
        (4, 2, 9, 64, 33),
        (2, 1, 17, 800, 8),
        (6, 2, 290, 3, 12),
    ],
)
def test_a_cache_is_extended_and_attended_to(hexrun, heads, kv_heads, queries, past, size):
    q, k, v = operands(heads, kv_heads, queries, past + queries, size)
    g = Graph(opset=23)
    new = [g.input(x) for x in (q, k[:, :, past:], v[:, :, past:])]
    earlier = [g.input(x[:, :, :past]) for x in (k, v)]
    y, keys, values = g.op("Attention", *new, "", *earlier, outputs=3, is_causal=1)
    wanted = attention(q, k, v, bias_of(causal(queries, past + queries)))
    check(hexrun, g, {y: wanted, keys: k, values: v}, tuned=False)


def masks(queries, keys):
    places = np.arange(keys)
    holes = normal(2, 4, queries, keys) > -0.5
    holes[0, 1, 0] = False
    padding = (places >= np.int64([0, 80])[:, None])[:, None, None] & causal(queries, keys)
    return {
        "holes": holes,
        "padding": padding,
        "window": causal(queries, keys) & ~causal(queries + 20, keys)[:queries],
        "one column": normal(2, 1, queries, 1) > 0,
        "infinities": np.float32(bias_of(padding)),
        "biases": np.float32(normal(1, 4, 1, keys) + bias_of(places % 90 < 70)),
    }


@pytest.mark.parametrize("queries", [1, 3, 100])
@pytest.mark.parametrize("kind", masks(1, 1))
def test_each_kind_of_mask_is_obeyed(hexrun, kind, queries):
    q, k, v = operands(4, 2, queries, 150, 8)
    mask = masks(queries, 150)[kind]
    g = Graph(opset=23)
    y = g.op("Attention", *map(g.input, (q, k, v, mask)), softcap=3.0, scale=0.5)
    bias = bias_of(mask) if mask.dtype == bool else mask
    check(hexrun, g, {y: attention(q, k, v, bias, scale=0.5, softcap=3)})


@pytest.mark.parametrize("queries", [2, 40])
def test_a_row_of_the_least_float_weighs_its_keys_alike(hexrun, queries):
    q, k, v = operands(2, 2, queries, 90, 8)
    visible = causal(queries, 90) & (np.arange(90) >= 89)
    g = Graph(opset=23)
    y = g.op("Attention", *map(g.input, (q, k, v, np.where(visible, 0, LEAST).astype(np.float32))))
    wanted = np.concatenate([v.mean(2, keepdims=True)] * (queries - 1) + [v[:, :, 89:]], axis=2)
    check(hexrun, g, {y: wanted})


@pytest.mark.parametrize("queries", [1, 40])
def test_hidden_keys_are_never_read(hexrun, queries):
    q, k, v = operands(2, 1, queries, 300, 8)
    seen = (np.arange(300) >= 100) & (np.arange(300) < 200)
    wanted = attention(q, k, v, bias_of(seen))
    k[:, :, ~seen] = v[:, :, ~seen] = np.nan
    g = Graph(opset=23)
    y = g.op("Attention", *map(g.input, (q, k, v, seen)))
    assert_close(hexrun.outputs(*g.save(hexrun, y))[0], wanted)


@pytest.mark.parametrize("queries", [1, 20])
def test_a_nan_reaches_only_its_own_query(hexrun, queries):
    q, k, v = operands(2, 2, queries, 900, 8, batch=1)
    q[0, 1, 0, 3] = np.nan
    g = Graph(opset=23)
    check(hexrun, g, {g.op("Attention", *map(g.input, (q, k, v))): attention(q, k, v)})


@pytest.mark.parametrize("batch", [(), (3,), (2, 3), (2, 1, 3)], ids=str)
@pytest.mark.parametrize("keys", [0, 50])
def test_few_queries_of_a_plain_attention_take_any_batch(hexrun, batch, keys):
    q, k, v = normal(*batch, 2, 8), normal(*batch[-1:], 8, keys), normal(*batch[-1:], keys, 5)
    mask = normal(keys)
    g = Graph()
    scores = g.op("Add", g.op("MatMul", g.input(q), g.input(k)), g.input(mask))
    y = g.op("MatMul", g.op("Softmax", scores, axis=-1), g.input(v))
    powers = np.exp(np.float64(q) @ k + mask)
    check(hexrun, g, {y: powers / powers.sum(-1, keepdims=True) @ v})
    assert "attention" in [kernel for kernel, _ in kernels(hexrun, g, y)]


def test_the_number_of_threads_changes_no_bit(hexrun):
    g = Graph(opset=23)
    y = g.op("Attention", *map(g.input, operands(6, 2, 1, 2000, 16, batch=1)))
    one, three = (hexrun.outputs(*g.save(hexrun, y), "--threads", n)[0] for n in (1, 3))
    np.testing.assert_array_equal(one, three)
