"""GroupQueryAttention, against attention in NumPy."""

import dataclasses

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.devices import check
from support.microsoft import (
    MicrosoftGraph,
    attend,
    codes,
    packed,
    rms_norm,
    rotated,
    scores,
    split_heads,
)

HEADS, KV_HEADS, SIZE = 4, 2, 32
ANGLES = normal(24, SIZE // 2)


@dataclasses.dataclass
class Step:
    """`tokens` new tokens for sequences that have `starts` tokens, in a past of `rows` rows."""

    starts: list
    tokens: int
    rows: int

    def __post_init__(self):
        batch = len(self.starts)
        self.flat = [
            normal(batch, self.tokens, heads * SIZE, seed=i)
            for i, heads in enumerate([HEADS, KV_HEADS, KV_HEADS])
        ]
        self.q, self.k, self.v = (split_heads(x, x.shape[2] // SIZE) for x in self.flat)
        held = np.arange(self.rows)[:, None] < np.reshape(self.starts, (-1, 1, 1, 1))
        self.past = [normal(batch, KV_HEADS, self.rows, SIZE, seed=i) * held for i in (3, 4)]
        self.positions = np.add.outer(self.starts, np.arange(self.tokens))
        self.total = max(self.starts) + self.tokens
        self.behind = self.positions[:, None, :, None] - np.arange(max(self.rows, self.total))

    def present(self, index, new):
        rows = [(0, 0), (0, 0), (0, max(self.total - self.rows, 0)), (0, 0)]
        cache = np.pad(self.past[index], rows).astype(np.float64)
        for one, positions, added in zip(cache, self.positions, new, strict=True):
            one[:, positions] = added
        return cache

    def operands(self, g, fixed=False, is_packed=False):
        qkv = [np.concatenate(self.flat, 2), "", ""] if is_packed else self.flat
        given = [*qkv, *self.past, np.int32(self.positions[:, -1]), np.array(self.total, np.int32)]
        return [x if isinstance(x, str) else g.input(x, fixed=fixed) for x in given]


def node(g, *operands, outputs=3, **attributes):
    counts = {"num_heads": HEADS, "kv_num_heads": KV_HEADS}
    return g.microsoft("GroupQueryAttention", *operands, outputs=outputs, **counts, **attributes)


STEPS = {
    "prompt": Step([0, 0], 5, 0),
    "token": Step([6], 1, 6),
    "ragged": Step([6, 2], 1, 6),
    "later prompt": Step([4], 3, 4),
    "buffer": Step([3], 2, 9),
}


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("name", STEPS)
def test_steps_with_rotary_positions(hexrun, name, fixed):
    step, g, expected = STEPS[name], MicrosoftGraph(), {}
    for is_packed, interleaved, pairs in [(False, 0, 16), (True, 1, 16), (True, 0, 8)]:
        angles = ANGLES[:, :pairs]
        q, k = (rotated(x, angles[step.positions], interleaved) for x in (step.q, step.k))
        keys, values = step.present(0, k), step.present(1, step.v)
        operands = [*step.operands(g, fixed, is_packed), np.cos(angles), np.sin(angles)]
        outputs = node(g, *operands, do_rotary=1, rotary_interleaved=interleaved)
        wanted = [attend(scores(q, keys), values, step.behind >= 0), keys, values]
        expected.update(zip(outputs, wanted, strict=True))
    check(hexrun, g, expected, tuned=fixed)


@pytest.mark.parametrize("name", STEPS)
def test_windows_caps_biases_and_sinks(hexrun, name):
    step, g = STEPS[name], MicrosoftGraph()
    operands = step.operands(g)
    keys, values = step.present(0, step.k), step.present(1, step.v)
    logits, seen = scores(step.q, keys), step.behind >= 0
    bias, sinks = normal(1, HEADS, step.tokens, keys.shape[2]), normal(HEADS)

    def with_sinks(sink):
        column = np.broadcast_to(np.reshape(sink, (-1, 1, 1)), (*logits.shape[:3], 1))
        more = np.concatenate([np.where(seen, logits, -np.inf), column], 3)
        return attend(more, np.pad(values, [(0, 0), (0, 0), (0, 1), (0, 0)]))

    expected = {
        node(g, *operands, scale=0.3)[0]: attend(scores(step.q, keys, 0.3), values, seen),
        node(g, *operands, local_window_size=2)[0]: attend(
            logits, values, seen & (step.behind < 2)
        ),
        node(g, *operands, softcap=0.7)[0]: attend(np.tanh(logits / 0.7) * 0.7, values, seen),
        node(g, *operands, causal=0)[0]: attend(logits, values, seen[:, :, -1:]),
        node(g, *operands, "", "", "", bias[..., : step.total])[0]: attend(
            logits + bias, values, seen
        ),
        node(g, *operands, smooth_softmax=1)[0]: with_sinks(0),
        node(g, *operands, "", "", "", "", sinks)[0]: with_sinks(sinks),
    }
    check(hexrun, g, expected, tuned=False)


def test_the_scores_as_an_output(hexrun):
    step, g = STEPS["later prompt"], MicrosoftGraph()
    operands, seen = step.operands(g), step.behind >= 0
    logits = scores(step.q, step.present(0, step.k))
    weights = arithmetic.softmax(np.where(seen, logits, -np.inf), 3)
    expected = {
        node(g, *operands, outputs=4, qk_output=1)[3]: logits * seen,
        node(g, *operands, outputs=4, qk_output=2)[3]: weights,
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("name", ["prompt", "ragged", "later prompt"])
def test_given_positions(hexrun, name):
    step, g = STEPS[name], MicrosoftGraph()
    ids = codes(0, 10, *step.positions.shape)
    used = ids[0, 0] + step.positions if name == "prompt" else ids
    q, k = (rotated(x, ANGLES[used]) for x in (step.q, step.k))
    y, *_ = node(g, *step.operands(g), np.cos(ANGLES), np.sin(ANGLES), g.input(ids), do_rotary=1)
    wanted = attend(scores(q, step.present(0, k)), step.present(1, step.v), step.behind >= 0)
    check(hexrun, g, {y: wanted}, tuned=False)


def test_norms_of_each_head(hexrun):
    step, g = STEPS["later prompt"], MicrosoftGraph()
    weights = normal(2, SIZE)
    q, k = rms_norm(step.q, 0.5) * weights[0], rms_norm(step.k, 0.25) * weights[1]
    y, *_ = node(
        g, *step.operands(g), *[""] * 7, *weights, qk_norm_epsilon=0.5, k_norm_epsilon=0.25
    )
    wanted = attend(scores(q, step.present(0, k)), step.present(1, step.v), step.behind >= 0)
    check(hexrun, g, {y: wanted}, tuned=False)


@pytest.mark.parametrize("starts", [[0, 0], [3, 1]])
def test_tokens_that_are_padded_at_their_end(hexrun, starts):
    step, g = Step(starts, 4, 8), MicrosoftGraph()
    operands, counts = step.operands(g), np.int32([4, 2])
    operands[5] = np.int32(starts) + counts - 1
    y, *_ = node(g, *operands, *([""] * 9 + [counts] if starts[0] else []))
    is_token = (np.arange(4) < counts[:, None])[..., None]
    keys, values = step.present(0, step.k), step.present(1, step.v)
    wanted = attend(scores(step.q, keys), values, step.behind >= 0) * is_token
    check(hexrun, g, {g.op("Where", is_token, y, np.float32(0)): wanted}, tuned=False)


@pytest.mark.parametrize(("start", "tokens"), [(0, 2), (0, 9), (4, 1), (5, 1), (7, 1), (6, 7)])
def test_a_cache_of_the_windows_size(hexrun, start, tokens):
    window, capacity = 3, 5

    def held(length):
        while length > capacity:
            length -= capacity - window + 1
        return length

    step, g = Step([start], tokens, start), MicrosoftGraph()
    q, k = (rotated(x, ANGLES[step.positions]) for x in (step.q, step.k))
    keys, values = step.present(0, k), step.present(1, step.v)
    room = [(0, 0), (0, 0), (0, capacity - held(start)), (0, 0)]
    step.past = [np.pad(x[:, :, start - held(start) :], room) for x in step.past]
    attributes = {"do_rotary": 1, "local_window_size": window, "sliding_window_cache": 1}
    y, present, _ = node(g, *step.operands(g), np.cos(ANGLES), np.sin(ANGLES), **attributes)
    expected = {
        y: attend(scores(q, keys), values, (step.behind >= 0) & (step.behind < window)),
        g.op("Slice", present, [0], [held(step.total)], [2]): keys[:, :, -held(step.total) :],
        g.op("Shape", present): [1, KV_HEADS, capacity, SIZE],
    }
    check(hexrun, g, expected, tuned=False)


def test_an_empty_cache_grows_to_the_window(hexrun):
    step, g = STEPS["prompt"], MicrosoftGraph()
    _, keys, values = node(g, *step.operands(g), local_window_size=3, sliding_window_cache=1)
    check(hexrun, g, {keys: step.k[:, :, -3:], values: step.v[:, :, -3:]}, tuned=False)


def test_halves(hexrun):
    step, g = Step([4], 3, 4), MicrosoftGraph()
    step.flat, step.past = ([x.astype(np.float16) for x in xs] for xs in (step.flat, step.past))
    keys, values = step.present(0, step.k), step.present(1, step.v)
    wanted = [attend(scores(step.q, keys), values, step.behind >= 0), keys, values]
    outputs = node(g, *step.operands(g))
    check(hexrun, g, dict(zip(outputs, wanted, strict=True)), tuned=False, tolerance=4e-3)


def test_a_query_that_is_broadcast_from_two_inputs(hexrun):
    step, g = STEPS["prompt"], MicrosoftGraph()
    operands = step.operands(g, is_packed=True)
    zeros = g.input(np.zeros((1, 1, 8 * SIZE), np.float32))
    y, *_ = node(g, g.op("Add", zeros, operands[0]), *operands[1:])
    check(hexrun, g, {y: attend(scores(step.q, step.k), step.v, step.behind >= 0)}, tuned=False)


def decoder(layers):
    """The nodes of ONNX Runtime's model builder, with a mask and the tokens as inputs."""
    g, width = MicrosoftGraph(), HEADS * SIZE

    def linear(x, n):
        weights = packed(codes(0, 15, n, width // 32, 32), 4)
        scales = normal(n, width // 32) / 64
        return g.microsoft("MatMulNBits", x, weights, scales, K=width, N=n, block_size=32)

    residual = g.op("Gather", normal(9, width), g.input(np.int64([[1, 4]])))
    x, mask = residual, g.input(np.ones((1, 5), np.int64))
    last = g.op("Cast", g.op("Sub", g.op("ReduceSum", mask, [1], keepdims=0), [1]), to=6)
    total = g.op("Cast", g.op("Gather", g.op("Shape", mask), 1), to=6)
    tables, presents = [g.operand(np.cos(ANGLES)), g.operand(np.sin(ANGLES))], []
    for _ in range(layers):
        past = [g.input(normal(1, KV_HEADS, 3, SIZE), fixed=True) for _ in range(2)]
        operands = [linear(x, 2 * width), "", "", *past, last, total, *tables]
        y, *present = node(g, *operands, do_rotary=1)
        operands = [residual, linear(y, width), normal(width)]
        x, _, _, residual = g.microsoft("SkipSimplifiedLayerNormalization", *operands, outputs=4)
        presents += present
    return g, [x, *presents]


def test_a_decoder_is_one_partition_whose_layers_share_their_positions(hexrun):
    counts = []
    for layers in (1, 3):
        g, outputs = decoder(layers)
        options = g.save(hexrun, *outputs)
        report = hexrun.json("explain", *options[:2])
        assert len(report["partitions"]) == 1
        counts.append(sum("length arithmetic" in one["reason"] for one in report["nodes"]))
    assert counts[0] == counts[1] > 0
    wanted = hexrun.outputs(*options, "--device", "ref", "--no-optimize")
    for got, reference in zip(hexrun.outputs(*options), wanted, strict=True):
        assert_close(got, reference, 1e-4)
