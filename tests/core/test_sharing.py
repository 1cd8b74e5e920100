"""Devices that share a model: split batches, pipelines, and options for one card."""

import numpy as np
import pytest

from support.cards import cards, layers, runs_in
from support.command import TEST_PLUGINS, assert_close, normal
from support.fake_gpus import devices_in
from support.onnx_graph import Graph

BOTH = "card:0+card:1"
X = normal(4, 4, 4, 4)
W = normal(4, 4)


def ints(*values):
    return np.array(values, np.int64)


def batch_of(g, x):
    return g.op("Gather", g.op("Shape", x), ints(0))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def attention(g, x):
    return g.op("MatMul", g.op("Softmax", g.op("MatMul", x, x)), x)


def class_token(g, x):
    target = g.op("Concat", batch_of(g, x), ints(1, 4, 4), axis=0)
    return g.op("Concat", g.op("Expand", W[None, None], target), x, axis=1)


def doubled(g, x):
    return g.op("Resize", x, "", "", g.op("Concat", batch_of(g, x), ints(4, 8, 8), axis=0))


def in_fours(g, x):
    return g.op("Reshape", x, g.op("Concat", ints(4), batch_of(g, x), ints(16), axis=0))


APART = {
    "conv": (lambda g, x: g.op("Conv", x, W[..., None, None]), np.einsum("oc,nchw->nohw", W, X)),
    "matmul": (lambda g, x: g.op("MatMul", x, W), X @ W),
    "softmax": (lambda g, x: g.op("Softmax", x, axis=1), softmax(X, 1)),
    "attention": (attention, softmax(X @ X, 3) @ X),
    "mean": (lambda g, x: g.op("ReduceMean", x, ints(2, 3)), X.mean((2, 3), keepdims=True)),
    "merged rows": (lambda g, x: g.op("Reshape", x, ints(-1, 4)), X.reshape(-1, 4)),
    "transposed": (lambda g, x: g.op("Transpose", x, perm=[1, 2, 0, 3]), X.transpose(1, 2, 0, 3)),
    "class token": (class_token, np.concatenate([np.broadcast_to(W, (4, 1, 4, 4)), X], 1)),
    "resize": (doubled, X.repeat(2, 2).repeat(2, 3)),
    "gather": (lambda g, x: g.op("Gather", x, ints(3, 0), axis=1), X[:, [3, 0]]),
}

# Each gives a part the shape that it should have, and other values.
MIXED = {
    "softmax": (lambda g, x: g.op("Softmax", x, axis=0), softmax(X, 0)),
    "running sum": (lambda g, x: g.op("CumSum", x, np.int64(0)), X.cumsum(0)),
    "centred": (lambda g, x: g.op("Sub", x, g.op("ReduceMean", x, ints(0))), X - X.mean(0)),
    "reversed": (lambda g, x: g.op("Slice", x, ints(-1), ints(-99), ints(0), ints(-1)), X[::-1]),
    "shifted": (
        lambda g, x: g.op("Pad", x, ints(1, 0, 0, 0, -1, 0, 0, 0)),
        np.concatenate([0 * X[:1], X[:-1]]),
    ),
    "twice": (lambda g, x: g.op("Concat", x, x, axis=0), np.concatenate([X, X])),
    "tiled": (lambda g, x: g.op("Tile", x, ints(2, 1, 1, 1)), np.concatenate([X, X])),
    "counted": (lambda g, x: g.op("Div", x, g.op("Cast", batch_of(g, x), to=1)), X / 4),
    "regrouped": (in_fours, X.reshape(4, 4, 16)),
    "by the first": (lambda g, x: g.op("Mul", x, g.op("Gather", x, ints(0))), X * X[:1]),
    "by position": (lambda g, x: g.op("Add", x, X), 2 * X),
    "of one scale": (lambda g, x: g.op("Div", x, g.op("ReduceMax", x)), X / X.max()),
}


def run_batch(hexrun, build, wanted):
    g = Graph()
    options = g.save(hexrun, build(g, g.op("Neg", g.input(-X))))
    options += cards(hexrun, BOTH, verbose=1)
    assert_close(hexrun.outputs(*options)[0], wanted.astype(np.float32))
    return set(runs_in(hexrun(*options).stderr))


@pytest.mark.parametrize("name", APART)
def test_a_batch_is_split_where_its_samples_are_apart(hexrun, name):
    assert {("card:0", "[2,4,4,4]"), ("card:1", "[2,4,4,4]")} <= run_batch(hexrun, *APART[name])


@pytest.mark.parametrize("name", MIXED)
def test_a_batch_whose_samples_mix_stays_whole(hexrun, name):
    assert {card for card, _ in run_batch(hexrun, *MIXED[name])} == {"card:0"}


def test_an_input_with_a_fixed_shape_goes_to_every_part(hexrun):
    g = Graph()
    y = g.op("MatMul", g.input(normal(5, 4)), g.input(W, fixed=True))
    got = hexrun.outputs(*g.save(hexrun, y, g.op("Neg", "x1")), *cards(hexrun, BOTH))
    assert_close(got[0], normal(5, 4) @ W)
    assert_close(got[1], -W)
    assert sorted(devices_in(hexrun.report)) == ["card:0", "card:1"]


@pytest.fixture
def network(hexrun):
    """Six layers, each of 16 KiB."""
    g = Graph()
    y, wanted = layers(g, g.input(normal(6, 64)), normal(6, 64), ["Relu"] * 6, 64)
    return g.save(hexrun, y), wanted


@pytest.mark.parametrize(("first", "nodes"), [(60_000, [6, 6]), (20_000, [2, 10])])
def test_a_model_too_large_for_one_card_is_a_pipeline(hexrun, network, first, nodes):
    options = [*network[0], *cards(hexrun, BOTH, f"card:0.memory={first}", memory=90_000)]
    assert_close(hexrun.outputs(*options)[0], network[1])
    assert [(row["partitions"], row["nodes"]) for row in hexrun.report["placement"]] == [
        (1, count) for count in nodes
    ]
    assert "cut into a pipeline over card:0 and card:1" in hexrun(*options).stderr


def test_a_model_too_large_for_both_is_refused(hexrun, network):
    assert "together either" in hexrun.fails(5, *network[0], *cards(hexrun, BOTH, memory=40_000))


def test_a_group_stands_in_a_list_and_bench_counts_its_shares(hexrun, network):
    options = [*network[0], *cards(hexrun, " card:0 + card:1 , cpu", lacks="relu")]
    assert_close(hexrun.outputs(*options)[0], network[1])
    report = hexrun.json("bench", *options, "--requests", 4, "--runs", 40)
    assert sorted(devices_in(report)) == ["card:0", "card:1", "cpu"]
    assert [row["runs"] > 0 for row in report["shares"]] == [True, True]


@pytest.mark.parametrize(
    ("devices", "option", "message"),
    [
        ("card:0+", "card.idle=0", "lacks a device"),
        ("card:0+cpu,card:1+cpu", "card.idle=0", "only one entry"),
        ("auto+cpu", "card.idle=0", "'auto' cannot be listed"),
        ("card:0", "card:1.idle=0", "none of this session's devices"),
    ],
)
def test_a_wrong_group_or_option_is_named(hexrun, network, devices, option, message):
    assert message in hexrun.fails(2, *network[0], *cards(hexrun, devices, option))


def test_a_card_s_own_option_overrides_its_backend_s(hexrun, network):
    options = cards(hexrun, BOTH, "card:1.verbose=0", verbose=1)
    assert {card for card, _ in runs_in(hexrun(*network[0], *options).stderr)} == {"card:0"}


@pytest.mark.parametrize(
    ("fault", "more"), [("hang", []), ("hang", ["--isolate"]), ("crash", ["--isolate"])]
)
def test_the_cpu_finishes_for_a_device_that_is_gone_for_good(hexrun, fault, more):
    g = Graph()
    options = [*g.save(hexrun, g.op("Neg", g.input(X))), "--plugin", TEST_PLUGINS / "faulty.so"]
    options += ["--device", "toy+cpu", "--threads", 1, "--isolate-timeout", 0.5, *more]
    hexrun.environment["FAULT"] = fault
    assert_close(hexrun.outputs(*options)[0], -X)
    assert devices_in(hexrun.report) == ["cpu"]
    assert hexrun(*options).stderr.count("leaves the rotation") == 1
