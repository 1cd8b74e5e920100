"""Long sums do not drift, long tasks heed a deadline, and long tables count against the limit."""

import resource

import numpy as np
import pytest

from support import arithmetic
from support.command import EMULATOR, SANITIZED, normal
from support.devices import check, kernels
from support.long_sums import LONG_SUMS, spread
from support.onnx_graph import Graph


@pytest.mark.parametrize("make", LONG_SUMS)
def test_a_long_sum_does_not_drift(hexrun, make):
    g = Graph()
    y, wanted = make(g)
    check(hexrun, g, {y: wanted}, tolerance=2e-5)


@pytest.mark.parametrize(
    ("shape", "filters", "attributes"),
    [
        ((1, 1100, 5, 9), (70, 1100, 3, 2), {"pads": [1, 1, 0, 1]}),
        ((1, 3, 70, 31), (5, 3, 60, 27), {"pads": [0, 2, 0, 3], "dilations": [1, 1]}),
        ((2, 5, 1200), (3, 5, 1000), {"dilations": [1], "pads": [3, 0]}),
        ((1, 17, 41, 44), (17, 1, 37, 35), {"group": 17, "pads": [2, 3, 1, 0]}),
        ((1, 16, 2, 40000), (16, 1, 2, 7), {"group": 16, "pads": [0, 3, 0, 3], "strides": [1, 2]}),
    ],
)
def test_a_convolution_that_is_done_in_parts(hexrun, shape, filters, attributes):
    x, w, bias = normal(*shape), normal(*filters), normal(filters[0])
    sums = arithmetic.conv(x, w, bias, **attributes)
    residual = normal(*sums.shape, seed=1)
    g = Graph()
    y = g.op("Add", g.op("Conv", g.input(x), w, bias, **attributes), g.input(residual))
    check(hexrun, g, {g.op("Relu", y): np.maximum(sums + residual, 0)})


def test_the_maximum_of_a_large_window(hexrun):
    x, window = normal(1, 5, 1300) - 9, {"kernel_shape": [1100], "pads": [7, 2]}
    g = Graph()
    check(
        hexrun, g, {g.op("MaxPool", g.input(x), **window): arithmetic.pool(np.nanmax, x, **window)}
    )


def ones(g, *shape):
    return spread(g, np.ones([1] * len(shape), np.float32), *shape)


def stretched(g, length):
    sizes = np.int64([1, 1, length])
    return g.op("Resize", g.input(normal(1, 1, 9)), "", "", sizes, mode="cubic")


def attention(g):
    scores = g.op("MatMul", ones(g, 1, 1, 30_000, 500), ones(g, 1, 1, 500, 30_000))
    return g.op("MatMul", g.op("Softmax", scores), ones(g, 1, 1, 30_000, 500))


LONG_TASKS = {
    "line": lambda g: g.op("AveragePool", ones(g, 1, 1, 4_000_000), kernel_shape=[30_000]),
    "window": lambda g: g.op("MaxPool", ones(g, 1, 1, 3000, 3000), kernel_shape=[2000] * 2),
    "channel": lambda g: g.op("Conv", ones(g, 1, 1, 4_000_000), normal(1, 1, 30_000)),
    "dense": lambda g: g.op("Conv", ones(g, 1, 1, 4_000_000), normal(2, 1, 30_000)),
    "attention": attention,
}


@pytest.mark.parametrize("name", LONG_TASKS)
def test_a_deadline_ends_a_long_task(hexrun, name):
    """Each would take far longer, and is killed after 10 s of the CPU's time."""
    g = Graph()
    options = g.save(hexrun, LONG_TASKS[name](g))
    hexrun.limits = {resource.RLIMIT_CPU: 100 if EMULATOR or SANITIZED else 10}
    assert "time limit" in hexrun.fails(
        5, *options, "--threads", 1, "--timeout", 0.3, "--no-fallback"
    )


def test_the_table_of_a_resize_counts_against_the_limit(hexrun):
    """The result takes 8 MB, and the table 144."""
    g = Graph()
    options = g.save(hexrun, stretched(g, 2_000_000))
    assert "memory" in hexrun.fails(5, *options, "--memory-limit-mb", 50)


@pytest.mark.parametrize(("mode", "period"), [("reflect", [0, 1, 2, 1]), ("wrap", [0, 1, 2])])
def test_a_border_of_many_periods_takes_few_steps(hexrun, mode, period):
    x = normal(2, 3)
    g = Graph(opset=19)
    y = g.op("Pad", g.input(x), np.int64([0, 10_001, 0, 999]), mode=mode)
    check(hexrun, g, {y: x[:, np.take(period, np.arange(-10_001, 3 + 999), mode="wrap")]})
    assert len(kernels(hexrun, g, y)) < 50
