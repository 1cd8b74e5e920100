"""Each exporter's form of a decoder's attention becomes one `cached_attention`.

The graphs follow what Optimum and PyTorch's dynamo exporter write for SmolLM2, GPT-2, Whisper and
T5. A near miss differs from one of them in a detail that changes the result.
"""

import dataclasses

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.devices import check
from support.onnx_graph import Graph
from support.package import session_of

BATCH, HEADS, TOKENS, SIZE = 2, 4, 3, 8
END = np.iinfo(np.int64).max
LOWEST = np.finfo(np.float32).min
SWAP = [0, 1, 3, 2]


@dataclasses.dataclass
class Form:
    exporter: str = "optimum"  # Or "dynamo", or "onnx" for dynamo's at opset 23.
    kv_heads: int = 2
    past: int = 5
    rotary: bool = True
    guard: bool = True
    dtype: type = np.float32
    miss: str = ""


def open_input(g, array, name, *open_axes):
    g.input(array, name, fixed=True)
    for axis in open_axes:
        g.inputs[-1].type.tensor_type.shape.dim[axis].Clear()
    return name


class Decoder:
    """One layer. Each method takes and gives pairs of a tensor's name and NumPy's value."""

    def __init__(self, form):
        self.form = form
        self.g = g = Graph(23 if form.exporter == "onnx" else 18)
        self.seeds = iter(range(100))
        self.tokens = open_input(g, np.zeros((BATCH, TOKENS), np.int64), "tokens", 0, 1)
        self.pasts = [self.fed(f"past.{kind}", form.kv_heads, form.past) for kind in "kv"]
        self.batch = self.extent(self.pasts[0][0], 0)
        self.start = self.extent(self.pasts[0][0], 2)
        self.length = g.op("Add", self.start, self.extent(self.tokens, 1))
        self.tables = [self.fed(name, 1, TOKENS, SIZE // 2) for name in ("cos", "sin")]

        queries = self.turned(self.projected("q", HEADS), self.tables)
        tables = self.tables[::-1] if form.miss == "other tables" else self.tables
        added = self.turned(self.projected("k", form.kv_heads), tables)
        keys = self.present(self.pasts[0], added)
        values = self.present(self.pasts[1], self.projected("v", form.kv_heads))
        if form.miss == "measured":
            self.length = self.extent(keys[0], 2)
        y = self.attention(queries, self.repeated(keys), self.repeated(values))
        self.expected = dict([y, keys, values])

    def fed(self, name, heads, tokens, size=SIZE):
        array = normal(BATCH, heads, tokens, size, seed=next(self.seeds)).astype(self.form.dtype)
        return open_input(self.g, array, name, 0, 2), array.astype(np.float64)

    def projected(self, name, heads):
        """A model computes its queries, keys and values. A tanh stands in for that."""
        name, value = self.fed(name, heads, TOKENS)
        return self.g.op("Tanh", name), np.tanh(value)

    def number(self, value):
        return self.form.dtype(value)

    def extent(self, name, axis):
        return self.g.op("Slice", self.g.op("Shape", name), [axis], [axis + 1])

    def listed(self, *parts):
        return self.g.op("Concat", *([p] if isinstance(p, int) else p for p in parts), axis=0)

    def turned(self, x, tables):
        if not self.form.rotary:
            return x
        g, half = self.g, SIZE // 2
        cos, sin = (np.tile(value, 2) for _, value in tables)
        low, high = x[1][..., :half], x[1][..., half:]
        is_backward = self.form.miss == "backward"
        partners = np.concatenate([high, -low] if is_backward else [-high, low], -1)
        value = x[1] * cos + partners * sin
        if self.form.exporter == "onnx":
            halves = [g.op("Squeeze", name, [1]) for name, _ in tables]
            return g.op("RotaryEmbedding", x[0], *halves), value
        cos, sin = (g.op("Concat", name, name, axis=-1) for name, _ in tables)
        low, high = g.op("Slice", x[0], [0], [half], [3]), g.op("Slice", x[0], [half], [END], [3])
        parts = [high, g.op("Neg", low)] if is_backward else [g.op("Neg", high), low]
        partners = g.op("Concat", *parts, axis=-1)
        return g.op("Add", g.op("Mul", x[0], cos), g.op("Mul", partners, sin)), value

    def present(self, past, added):
        a, b = (added, past) if self.form.miss == "past last" else (past, added)
        return self.g.op("Concat", a[0], b[0], axis=-2), np.concatenate([a[1], b[1]], 2)

    def repeated(self, x):
        g, count = self.g, HEADS // self.form.kv_heads
        if count == 1:
            return x
        batch, length = self.batch, self.length
        if self.form.exporter == "optimum":
            batch, length = self.extent(x[0], 0), self.extent(x[0], 2)
        target = self.listed(batch, self.form.kv_heads, count, length, SIZE)
        if self.form.exporter == "optimum":
            target = g.op("Where", g.op("Equal", target, [-1] * 5), [1] * 5, target)
        is_tiled = self.form.miss == "tiled"
        wide = g.op("Expand", g.op("Unsqueeze", x[0], [1 if is_tiled else 2]), target)
        name = g.op("Reshape", wide, self.listed(batch, HEADS, length, SIZE), allowzero=1)
        return name, np.tile(x[1], (1, count, 1, 1)) if is_tiled else np.repeat(x[1], count, 1)

    def transposed(self, keys):
        g = self.g
        if self.form.exporter == "optimum":
            return g.op("Transpose", keys[0], perm=SWAP), keys[1].transpose(SWAP)
        shape = g.op("Shape", keys[0])
        size, length = g.op("Slice", shape, [-1], [END]), g.op("Slice", shape, [-2], [-1])
        is_scrambled = self.form.miss == "scrambled"
        rows = g.op("Mul", length, [2]) if is_scrambled else length
        flat = g.op("Reshape", keys[0], self.listed(-1, rows, size))
        target = self.listed(g.op("Slice", shape, [-END], [-2]), size, length)
        name = g.op("Reshape", g.op("Transpose", flat, perm=[0, 2, 1]), target)
        value = keys[1].reshape(-1, keys[1].shape[2] * (2 if is_scrambled else 1), SIZE)
        return name, value.transpose(0, 2, 1).reshape(BATCH, HEADS, SIZE, -1)

    def mask(self):
        """Causal, and the second sequence is padded so far that its first query sees nothing."""
        g, past = self.g, self.form.past
        given = np.arange(past + TOKENS) >= [[0], [past + 1 if self.form.guard else 0]]
        padding = g.op("Cast", g.input(given.astype(np.int64), "attention_mask"), to=9)
        start, length = (g.op("Squeeze", x, [0]) for x in (self.start, self.length))
        queries = g.op("Unsqueeze", g.op("Range", start, length, np.int64(1)), [1])
        causal = g.op("LessOrEqual", g.op("Range", np.int64(0), length, np.int64(1)), queries)
        name = g.op("And", causal, g.op("Unsqueeze", padding, [1, 2]))
        return name, np.tri(TOKENS, past + TOKENS, past, bool) & given[:, None, None]

    def attention(self, queries, keys, values):
        g, form = self.g, self.form
        mask, seen = self.mask()
        columns, columns_value = self.transposed(keys)
        hidden = LOWEST if form.exporter == "dynamo" else -np.inf
        fill = 1 if form.miss == "other guard" else 0
        scores = queries[1] @ columns_value / 4 + np.where(seen, 0, hidden)
        with np.errstate(invalid="ignore"):
            value = np.nan_to_num(arithmetic.softmax(scores, -1), nan=fill) @ values[1]
        if form.exporter == "onnx":
            return g.op("Attention", queries[0], keys[0], values[0], mask, scale=0.25), value
        if form.exporter == "optimum" and form.miss != "measured":
            mask = g.op("Slice", mask, [0], self.extent(keys[0], 2), [3])
        product = g.op("MatMul", *(g.op("Mul", x, self.number(0.5)) for x in (queries[0], columns)))
        bias = g.op("Where", mask, self.number(0), self.number(hidden))
        weights = g.op("Softmax", g.op("Add", product, bias))
        if form.guard:
            weights = g.op("Where", g.op("IsNaN", weights), self.number(fill), weights)
        return g.op("MatMul", weights, values[0]), value


def explained(hexrun, graph, *outputs):
    """The operators that devices run, and those among them that read a past."""
    nodes = hexrun.json("explain", *graph.save(hexrun, *outputs)[:2])["nodes"]
    computed = [node for node in nodes if node["device"]]
    readers = [n["op"] for n in computed if any(name.startswith("past") for name in n["reads"])]
    return {node["op"] for node in computed}, readers


def assert_is_one_node(hexrun, decoder):
    ops, readers = explained(hexrun, decoder.g, *decoder.expected)
    assert readers == ["cached_attention"]
    # The mask is length arithmetic, which no device runs, so a new length needs no new plan.
    assert ops <= {"cached_attention", "concat", "tanh", "cast", "squeeze", "unsqueeze", "slice"}


RECOGNISED = {
    "optimum's llama": Form(),
    "optimum's gpt-2": Form(kv_heads=HEADS, rotary=False),
    "a first step": Form(past=0),
    "one shared head": Form(kv_heads=1),
    "no guard": Form(guard=False),
    "dynamo's llama": Form("dynamo"),
    "dynamo's gpt-2": Form("dynamo", kv_heads=HEADS, rotary=False),
    "dynamo at opset 23": Form("onnx"),
}


@pytest.mark.parametrize("form", RECOGNISED.values(), ids=RECOGNISED)
def test_an_exporter_s_attention_is_one_node(hexrun, form):
    decoder = Decoder(form)
    check(hexrun, decoder.g, decoder.expected, tuned=False)
    assert_is_one_node(hexrun, decoder)


def test_an_attention_in_fp16_is_one_node_and_keeps_its_types(hexrun):
    decoder = Decoder(Form(dtype=np.float16))
    outputs = hexrun.outputs(*decoder.g.save(hexrun, *decoder.expected))
    for got, wanted in zip(outputs, decoder.expected.values(), strict=True):
        assert got.dtype == np.float16
        assert_close(got, wanted, 2 * np.finfo(np.float16).eps)
    assert_is_one_node(hexrun, decoder)


def test_a_model_that_measures_its_present_still_keeps_it_in_place(hexrun):
    decoder = Decoder(Form(kv_heads=HEADS, rotary=False, miss="measured"))
    check(hexrun, decoder.g, decoder.expected, tuned=False)
    assert explained(hexrun, decoder.g, *decoder.expected)[1] == ["cached_attention"]


@pytest.mark.parametrize(
    "form",
    [
        Form(miss="backward"),
        Form(miss="other tables"),
        Form(miss="past last"),
        Form(miss="tiled"),
        Form(miss="other guard"),
        Form("dynamo", miss="tiled"),
        Form("dynamo", miss="scrambled"),
        Form("dynamo", kv_heads=HEADS, miss="scrambled"),
        Form("onnx", miss="other tables"),
    ],
    ids=lambda form: f"{form.exporter}-{form.kv_heads}-{form.miss}",
)
def test_a_near_miss_keeps_its_own_value(hexrun, form):
    decoder = Decoder(form)
    check(hexrun, decoder.g, decoder.expected, tuned=False)


def test_a_present_that_another_node_reads_keeps_its_value(hexrun):
    decoder = Decoder(Form())
    _, (keys, value), _ = decoder.expected.items()
    check(hexrun, decoder.g, decoder.expected | {decoder.g.op("Neg", keys): -value}, tuned=False)


@pytest.mark.parametrize("heads", [HEADS, HEADS // 2])
def test_onnx_s_rotation_of_merged_heads_joins_an_attention_that_has_those_heads(hexrun, heads):
    g, size = Graph(23), HEADS * SIZE // heads
    q, k, v = (normal(BATCH, TOKENS, HEADS * SIZE, seed=seed) for seed in range(3))
    cos, sin = (normal(BATCH, TOKENS, SIZE // 2, seed=seed) for seed in range(2))
    names = [open_input(g, x, f"x{n}", 0, 1) for n, x in enumerate([q, k, v, cos, sin])]
    turned = [g.op("RotaryEmbedding", x, *names[3:], num_heads=HEADS) for x in names[:2]]
    y = g.op("Attention", *turned, names[2], q_num_heads=heads, kv_num_heads=heads)

    def rotated(x):
        low, high = np.split(x.reshape(BATCH, TOKENS, HEADS, SIZE).astype(float), 2, -1)
        z = (low + 1j * high) * (cos + 1j * sin)[:, :, None]
        return np.concatenate([z.real, z.imag], -1)

    q, k, v = (x.reshape(BATCH, TOKENS, heads, size) for x in (rotated(q), rotated(k), v))
    weights = arithmetic.softmax(np.einsum("bqhs,bkhs->bhqk", q, k) / np.sqrt(size), -1)
    wanted = np.einsum("bhqk,bkhs->bqhs", weights, v).reshape(BATCH, TOKENS, -1)
    check(hexrun, g, {y: wanted}, tuned=False)
    assert ("neg" not in explained(hexrun, g, y)[0]) == (heads == HEADS)


def test_a_cross_attention_reads_its_keys_in_place(hexrun):
    g = Graph()
    q, k, v = (normal(BATCH, HEADS, tokens, SIZE, seed=n) for n, tokens in enumerate([1, 9, 9]))
    keys = g.op("Transpose", open_input(g, k, "past.k", 0, 2), perm=SWAP)
    scores = g.op("MatMul", g.op("Neg", open_input(g, q, "q", 0, 2)), keys)
    y = g.op("MatMul", g.op("Softmax", scores), open_input(g, v, "past.v", 0, 2))
    check(hexrun, g, {y: arithmetic.softmax(-q.astype(float) @ k.transpose(SWAP), -1) @ v})
    assert explained(hexrun, g, y)[1] == ["cached_attention"]


def attend(g, queries, keys, values):
    scores = g.op("MatMul", queries, g.op("Transpose", keys, perm=SWAP))
    weights = g.op("Softmax", scores)
    return g.op("MatMul", weights, values)


def attended(queries, keys, values):
    return arithmetic.softmax(queries.astype(float) @ keys.transpose(SWAP), -1) @ values


def test_a_past_of_16_bits_does_not_round_a_present_of_32(hexrun):
    g, q = Graph(), normal(1, HEADS, TOKENS, SIZE)
    presents = {}
    for name, scale in [("k", 3), ("v", 1e5)]:  # An f16 ends at 65,504.
        past, added = normal(1, HEADS, 5, SIZE).astype(np.float16), np.float32(scale) * q
        wide = g.op("Cast", open_input(g, past, f"past.{name}", 2), to=1)
        present = g.op("Concat", wide, open_input(g, added, name, 2), axis=2)
        presents[present] = np.concatenate([past, added], 2)
    y = attend(g, open_input(g, q, "q", 2), *presents)
    check(hexrun, g, {y: attended(q, *presents.values())} | presents, tuned=False)


def test_a_cache_of_values_may_serve_the_whole_batch(hexrun):
    g, q = Graph(), normal(BATCH, HEADS, 1, SIZE)
    presents = {}
    for batch in [BATCH, 1]:
        parts = [normal(batch, HEADS, tokens, SIZE, seed=batch) for tokens in (5, 1)]
        present = g.op("Concat", *(g.input(part, fixed=True) for part in parts), axis=2)
        presents[present] = np.concatenate(parts, 2)
    y = attend(g, g.input(q, fixed=True), *presents)
    check(hexrun, g, {y: attended(q, *presents.values())} | presents, tuned=False)


def test_a_reshape_that_merges_the_batch_is_no_repeat_of_heads(hexrun):
    g, q = Graph(), normal(1, HEADS, TOKENS, SIZE)
    merged = {}
    for seed in [1, 2]:
        x = normal(BATCH, 2, 4, SIZE, seed=seed)
        wide = g.op("Unsqueeze", open_input(g, x, f"x{seed}", 0, 2), [2])
        name = g.op("Reshape", g.op("Expand", wide, [1, 2, 2, 1, SIZE]), [1, HEADS, -1, SIZE])
        merged[name] = np.repeat(x, 2, 1).reshape(1, HEADS, -1, SIZE)
    y = attend(g, open_input(g, q, "q", 0, 2), *merged)
    check(hexrun, g, {y: attended(q, *merged.values())}, tuned=False)


def test_a_repeat_of_heads_may_also_enlarge_the_batch(hexrun):
    g, q = Graph(), normal(1, HEADS, TOKENS, SIZE)
    batch = g.op("Slice", g.op("Shape", g.input(normal(3))), [0], [1])
    repeated = {}
    for seed in [1, 2]:
        x = normal(1, 2, 5, SIZE, seed=seed)
        wide = g.op("Unsqueeze", open_input(g, x, f"x{seed}", 0), [2])
        wide = g.op("Expand", wide, g.op("Concat", batch, [2, 2, 5, SIZE], axis=0))
        name = g.op("Reshape", wide, g.op("Concat", batch, [HEADS, 5, SIZE], axis=0))
        repeated[name] = np.repeat(np.repeat(x, 2, 1), 3, 0)
    y = attend(g, open_input(g, q, "q", 0), *repeated)
    check(hexrun, g, {y: attended(q, *repeated.values())}, tuned=False)


def test_one_query_may_attend_to_a_batch_of_keys(hexrun):
    g = Graph()
    q, k, v = (normal(batch, HEADS, TOKENS, SIZE, seed=n) for n, batch in enumerate([1, 4, 4]))
    names = [open_input(g, x, name, 0, 2) for x, name in zip([q, k, v], "qkv", strict=True)]
    y = attend(g, g.op("Neg", names[0]), *names[1:])
    check(hexrun, g, {y: attended(-q, k, v)}, tuned=False)


def test_a_pinned_concatenation_stays_on_its_device(tmp_path):
    decoder = Decoder(Form(kv_heads=HEADS, rotary=False))
    pins = {"operators": {"Concat": "ref"}}
    nodes = session_of(tmp_path, decoder.g, *decoder.expected, pins=pins).explain()["nodes"]
    copies = [n for n in nodes if n["op"] == "concat" and "past.k" in n["reads"]]
    assert [node["device"] for node in copies] == ["ref"]


def test_a_mask_that_is_cut_to_one_column_is_broadcast(hexrun):
    g = Graph()
    q, k, v, bias = (normal(1, HEADS, SIZE, SIZE, seed=seed) for seed in range(4))
    column = g.op("Slice", open_input(g, bias, "bias", 3), [0], g.input(np.int64([1])), [3])
    keys = g.op("Transpose", open_input(g, k, "k", 2), perm=SWAP)
    scores = g.op("MatMul", g.op("Neg", open_input(g, q, "q", 2)), keys)
    y = g.op("MatMul", g.op("Softmax", g.op("Add", scores, column)), open_input(g, v, "v", 2))
    # A softmax ignores what is added to a whole row.
    check(hexrun, g, {y: attended(-q, k, v)}, tuned=False)
