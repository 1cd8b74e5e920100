"""Small decoders with a KV cache, and attention in NumPy to check them with."""

import numpy as np
from onnx import TensorProto, helper

from support.command import normal
from support.onnx_graph import Graph

STATES = {"past.*": "present.*"}


def attention(queries, keys, values, bias=0, scale=None, softcap=0):
    """In f64, for [batch, heads, tokens, size]. A query that sees no key gives zeros."""
    group = queries.shape[1] // keys.shape[1]
    keys, values = (np.repeat(np.float64(x), group, 1) for x in (keys, values))
    scores = queries @ keys.swapaxes(2, 3) * (scale or queries.shape[3] ** -0.5)
    scores = (softcap * np.tanh(scores / softcap) if softcap else scores) + bias
    peak = scores.max(3, keepdims=True, initial=-np.inf)
    weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
    return weights / np.maximum(weights.sum(3, keepdims=True), 1e-300) @ values


def bias_of(visible):
    return np.where(visible, 0, -np.inf)


def causal(queries, keys):
    """The queries are the last of the keys."""
    return np.arange(keys) <= np.arange(keys - queries, keys)[:, None]


class Decoder:
    """Embeddings and then layers of x + attention(x Q, x K, x V), with grouped heads. Its mask is
    computed from `seen`, which has a column for each token so far, as exporters' masks are."""

    WORDS, HEADS, KV_HEADS, SIZE = 50, 4, 2, 8

    def __init__(self, layers=2, batch=None, dtype=np.float32):
        width = self.HEADS * self.SIZE
        self.dtype, self.batch = dtype, batch
        self.table = normal(self.WORDS, width).astype(dtype)
        self.layers = [
            [
                (normal(width, heads * self.SIZE, seed=3 * layer + i) / 8).astype(dtype)
                for i, heads in enumerate([self.HEADS, self.KV_HEADS, self.KV_HEADS])
            ]
            for layer in range(layers)
        ]

    def save(self, folder):
        g = Graph(opset=23)
        element = TensorProto.FLOAT if self.dtype == np.float32 else TensorProto.FLOAT16
        x = g.op("Gather", self.table, g.input(np.int64([[0]]), "tokens"))
        seen = g.op("Cast", g.input(np.int64([[1]]), "seen"), to=TensorProto.BOOL)
        mask = g.op("Unsqueeze", seen, np.int64([1, 2]))
        presents = []
        for layer, matrices in enumerate(self.layers):
            names = [f"{layer}.key", f"{layer}.value"]
            shape = [self.batch, self.KV_HEADS, None, self.SIZE]
            g.inputs += [helper.make_tensor_value_info(f"past.{n}", element, shape) for n in names]
            y, *_ = g.op(
                "Attention",
                *(g.op("MatMul", x, matrix) for matrix in matrices),
                mask,
                *(f"past.{name}" for name in names),
                outputs=3,
                is_causal=1,
                q_num_heads=self.HEADS,
                kv_num_heads=self.KV_HEADS,
            )
            presents += [f"present.{name}" for name in names]
            g.nodes[-1].output[1:] = presents[-2:]
            x = g.op("Add", x, y)
        g.nodes[-1].output[0] = "y"
        path = folder / "decoder.onnx"
        path.write_bytes(g.proto("y", *presents).SerializeToString())
        return path

    def __call__(self, tokens):
        """The outputs for all the tokens at once, with no cache."""
        x = np.float64(self.table[tokens])
        batch, count = x.shape[:2]
        for matrices in self.layers:
            heads = [(x @ m).reshape(batch, count, -1, self.SIZE).swapaxes(1, 2) for m in matrices]
            y = attention(*heads, bias_of(causal(count, count)))
            x = x + y.swapaxes(1, 2).reshape(x.shape)
        return x


def some_tokens(count, batch=1, seed=0):
    return np.random.RandomState(seed).randint(0, Decoder.WORDS, (batch, count))


def feeds_of(tokens, past):
    return {"tokens": tokens, "seen": np.ones((len(tokens), past + tokens.shape[1]), np.int64)}


def step(stream, tokens):
    return stream.run(feeds_of(tokens, stream.length))["y"]
