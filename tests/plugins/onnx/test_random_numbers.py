"""Operators that draw random numbers."""

import numpy as np
import pytest
from onnx import TensorProto

from support.onnx_graph import Graph

COUNT = 40_000
LIKE, CHANCES = np.zeros((2, COUNT // 2)), np.float32([0.1, 0, 0.6, 0.3])
UNIFORM, NORMAL = {"low": -1.0, "high": 5.0}, {"mean": 2.0, "scale": 3.0}


def assert_mean(draws, mean):
    """Within five standard errors."""
    assert abs(draws.mean(dtype=np.float64) - mean) <= 5 * draws.std() / np.sqrt(draws.size)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "dtype", "moments"),
    [
        ("RandomUniform", [], {"shape": LIKE.shape, **UNIFORM}, np.float32, [3, 0, 6**4 / 80]),
        ("RandomUniformLike", [LIKE], UNIFORM, np.float64, [3, 0, 6**4 / 80]),
        ("RandomNormal", [], {"shape": LIKE.shape, **NORMAL}, np.float32, [9, 0, 3 * 81]),
        ("RandomNormalLike", [LIKE], {"dtype": 1, **NORMAL}, np.float32, [9, 0, 3 * 81]),
    ],
)
def test_moments(hexrun, op, operands, attributes, dtype, moments):
    """The second to the fourth, about the mean of 2."""
    g = Graph()
    y = g.op(op, *map(g.input, operands), seed=1.0, **attributes)
    (draws,) = hexrun.outputs(*g.save(hexrun, y))
    assert (draws.shape, draws.dtype) == (LIKE.shape, dtype)
    for power, moment in enumerate([0, *moments], 1):
        assert_mean((draws - 2) ** power, moment)
    assert_mean((draws[0] - 2) * (draws[1] - 2), 0)


def test_choices_come_as_often_as_their_chances(hexrun):
    with np.errstate(divide="ignore"):
        logits = np.log([CHANCES, CHANCES[::-1]]) + 100
    g = Graph()
    coins = g.op(
        "Bernoulli", g.input(np.tile(CHANCES, (COUNT, 1))), dtype=TensorProto.BOOL, seed=1.0
    )
    classes = g.op("Multinomial", g.input(logits), sample_size=COUNT, seed=2.0)
    coins, classes = hexrun.outputs(*g.save(hexrun, coins, classes))
    assert (coins.dtype, classes.dtype, classes.shape) == (bool, np.int32, (2, COUNT))
    for index, chance in enumerate(CHANCES):
        for hits in (coins[:, index], classes[0] == index, classes[1] == 3 - index):
            assert_mean(hits, chance)


def test_only_a_seed_repeats(hexrun):
    g = Graph()
    seeds = [{"seed": 1.0}, {"seed": 1.5}, {}, {}]
    options = g.save(hexrun, *(g.op("RandomNormal", shape=[16], **seed) for seed in seeds))
    first, second = hexrun.outputs(*options), hexrun.outputs(*options)
    np.testing.assert_array_equal(first[:2], second[:2])
    assert len({draws.tobytes() for draws in first + second}) == 6


@pytest.mark.parametrize("seed", [{}, {"seed": 1.0}])
def test_each_iteration_of_nested_loops_draws_anew(hexrun, seed):
    g, outer, inner = Graph(), Graph(prefix="outer_"), Graph(prefix="inner_")
    body = inner.body(["j", "d"], "d", inner.op("RandomUniform", shape=[8], **seed))
    body = outer.body(["i", "c"], "c", outer.op("Loop", np.int64(4), "", body=body))
    options = g.save(hexrun, g.op("Loop", np.int64(3), "", body=body))
    (draws,), (again,) = hexrun.outputs(*options), hexrun.outputs(*options)
    assert len(np.unique(draws)) == 3 * 4 * 8
    assert np.array_equal(draws, again) == bool(seed)
