"""The reference kernels keep to a run's deadline, and to the session's memory limit."""

import resource

import numpy as np
import pytest

from support.command import EMULATOR, SANITIZED
from support.onnx_graph import Graph


def scrambled(g, *shape):
    return g.input(np.random.default_rng(0).random(shape, np.float32))


def ones(g, *shape):
    return g.op("Expand", g.input(np.ones(1, np.float32)), shape)


def n_grams(g):
    words = g.input(np.zeros(200_000, np.int64))
    pool = {"ngram_counts": [0, 0], "ngram_indexes": [0], "pool_int64s": [0, 0], "mode": "TF"}
    lengths = {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 200_000}
    return g.op("TfIdfVectorizer", words, **pool, **lengths)


# Each takes from ten seconds to hours, in one node.
LONG = {
    "top_k": lambda g: g.op("TopK", scrambled(g, 2**24), [2**24], outputs=2)[1],
    "unique": lambda g: g.op("Unique", scrambled(g, 2**24)),
    "pool": lambda g: g.op("AveragePool", ones(g, 1, 1, 2**20), kernel_shape=[2**19]),
    "conv": lambda g: g.op("Conv", ones(g, 1, 1, 2**20), scrambled(g, 1, 1, 2**19)),
    "suppression": lambda g: g.op(
        "NonMaxSuppression", ones(g, 1, 2**19, 4), scrambled(g, 1, 1, 2**19), [2**19]
    ),
    "fourier": lambda g: g.op("DFT", ones(g, 1, 2**19 - 1, 1)),
    "determinant": lambda g: g.op("Det", scrambled(g, 3000, 3000)),
    "roi_pool": lambda g: g.op(
        "MaxRoiPool",
        ones(g, 1, 1, 1024, 1024),
        np.tile(np.float32([0, 0, 0, 1023, 1023]), (2**16, 1)),
        pooled_shape=[1, 1],
    ),
    "n_grams": n_grams,
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_kernel_stops_at_the_deadline(hexrun, name):
    g = Graph()
    options = g.save(hexrun, LONG[name](g))
    hexrun.limits[resource.RLIMIT_CPU] = 30 if SANITIZED or EMULATOR else 3
    assert "the work was cancelled" in hexrun.fails(
        5, *options, "--device", "ref", "--threads", 1, "--timeout", 0.3
    )


# Their tensors fit in 24 MB, but not together with their tables.
HUNGRY = {
    "top_k": lambda g, x: g.op("TopK", x, [3 * 2**19], outputs=2)[1],
    "unique": lambda g, x: g.op("Unique", x),
    "reduce": lambda g, x: g.op("ReduceSum", x, [1]),
    "arg_max_pool": lambda g, x: g.op("MaxPool", x, kernel_shape=[1], strides=[2**22], outputs=2)[
        1
    ],
}


@pytest.mark.parametrize("name", HUNGRY)
def test_a_kernels_tables_count_toward_the_memory_limit(hexrun, name):
    g = Graph()
    options = g.save(hexrun, HUNGRY[name](g, g.input(np.zeros((1, 1, 2**22), np.uint8))))
    options += ["--device", "ref", "--memory-limit-mb"]
    assert "not enough memory" in hexrun.fails(5, *options, 24)
    hexrun(*options, 200)
