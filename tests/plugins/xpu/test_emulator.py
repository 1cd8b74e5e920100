"""The emulator against the int16 contract, written out here on int64."""

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.onnx_graph import Graph

XPU = ["--device", "xpu:emu", "--no-fallback"]
FULL = np.float32(32767)
INVERSE_SQUARE = np.uint32(0x30800200).view(np.float32)


def largest(x):
    return np.float32(np.abs(x).max())


def to_int16(x, most):
    return np.clip(np.rint(x * (FULL / most)), -FULL, FULL).astype(np.int64)


def scaled(sums, x, w):
    assert sums.dtype == np.int64
    return sums.astype(np.float32) * (largest(x) * largest(w) * INVERSE_SQUARE)


def matmul(x, w):
    """Each row has its own scale."""
    weights = to_int16(w, largest(w))
    rows = [scaled(to_int16(row, largest(row)) @ weights, row, w) for row in x.reshape(-1, len(w))]
    return np.reshape(rows, (*x.shape[:-1], -1))


def conv(x, w, bias=None, operator=arithmetic.conv, **attributes):
    """Each image has its own scale. The sums are in doubles, which are exact far beyond these."""

    def of(image):
        sums = operator(to_int16(image, largest(image)), to_int16(w, largest(w)), **attributes)
        return scaled(sums.astype(np.int64), image, w)

    real = np.concatenate([of(image) for image in x[:, None]])
    return real if bias is None else real + arithmetic.per_channel(bias, real)


def assert_same_bits(hexrun, graph, expected, *options):
    got = hexrun.outputs(*graph.save(hexrun, *expected), *XPU, *options)
    for one, wanted in zip(got, expected.values(), strict=True):
        assert wanted.dtype == np.float32
        np.testing.assert_array_equal(one, wanted)


@pytest.mark.parametrize("seed", range(24))
def test_random_convolutions(hexrun, seed):
    pick = np.random.RandomState(seed).randint
    groups, size = [1, 1, 3][seed % 3], pick(1, 5, 2)
    filters = (groups * (pick(1, 40) if seed else 530), pick(1, 70), *size)
    attributes = {
        "group": groups,
        "strides": pick(1, 4, 2).tolist(),
        "dilations": pick(1, 3, 2).tolist(),
        "pads": pick(0, 4, 4).tolist(),
    }
    x = normal(pick(1, 3), groups * filters[1], pick(7, 14), pick(7, 45), seed=seed)
    w, bias = normal(*filters), normal(filters[0])
    convolved = conv(x, w, bias, **attributes)
    residual = normal(*convolved.shape, seed=1)
    g = Graph()
    y = g.op("Add", g.op("Conv", g.input(x), w, bias, **attributes), g.input(residual))
    expected = {g.op("Relu", y): np.maximum(convolved + residual, 0)}
    assert_same_bits(hexrun, g, expected, "--threads", 1 + seed % 3)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (3, 1011, 25), (70, 64, 600)])
def test_a_matmul(hexrun, rows, depth, columns):
    x, w, bias = normal(2, rows, depth), normal(depth, columns), normal(columns)
    g = Graph()
    y = g.op("Add", g.op("MatMul", g.input(x), w), bias)
    assert_same_bits(hexrun, g, {y: matmul(x, w) + bias})


def test_a_bias_of_one_row_is_fused(hexrun):
    x, w, bias = normal(3, 5), normal(5, 4), normal(1, 4)
    g = Graph()
    y = g.op("Relu", g.op("Add", g.op("MatMul", g.input(x), w), bias))
    assert_same_bits(hexrun, g, {y: np.maximum(matmul(x, w) + bias, 0)}, "--profile")
    assert [row["kernel"] for row in hexrun.report["profile"] if row["nodes"]] == ["__xpu__fc"]


@pytest.mark.parametrize("depth", [3, 504, 4608, 2**23 - 1])
def test_full_scale_values_over_the_longest_sums(hexrun, depth):
    """32639 has the largest low byte, and 32640 the least. The first term sets the scale."""
    x = np.float32([[32767], [-32767], [32639], [32640]]).repeat(depth, 1)
    x[:, 0] = 32767
    w = np.float32([[1, -1]]).repeat(depth, 0)
    sums = x.sum(1, np.int64, keepdims=True) * [32767, -32767]
    g = Graph()
    assert_same_bits(hexrun, g, {g.op("MatMul", g.input(x), w): scaled(sums, x, w)})


@pytest.mark.parametrize(
    "attributes",
    [
        {"strides": [2, 2], "pads": [1, 1, 0, 0]},
        {"strides": [4, 1], "dilations": [2, 3], "group": 2},
        {"strides": [3, 2], "pads": [4, 3, 2, 3]},
    ],
)
def test_a_transposed_convolution(hexrun, attributes):
    x, w = normal(2, 6, 5, 7), normal(6, 9, 3, 4)
    bias = normal(9 * attributes.get("group", 1))
    g = Graph()
    y = g.op("ConvTranspose", g.input(x), w, bias, **attributes)
    assert_same_bits(hexrun, g, {y: conv(x, w, bias, arithmetic.conv_transpose, **attributes)})


def test_halves_go_to_the_even_integer(hexrun):
    x, identity = np.float32([[0.5, 1.5, 2.5, -2.5, 32767]]), np.eye(5, dtype=np.float32)
    g = Graph()
    sums = np.int64([[0, 2, 2, -2, 32767]]) * 32767
    assert_same_bits(hexrun, g, {g.op("MatMul", g.input(x), identity): scaled(sums, x, identity)})


def test_no_sample_sets_the_scale_of_another(hexrun):
    """The maxima of the images are handed on, but the rows of the last layer are measured."""
    x, w, matrix = normal(3, 4, 5, 6), normal(4, 4, 1, 1), normal(6, 2)
    x[1] *= 1e6
    g = Graph()
    y = g.op("MatMul", g.op("Conv", g.op("Relu", g.op("Conv", g.input(x), w)), w), matrix)
    assert_same_bits(hexrun, g, {y: matmul(conv(np.maximum(conv(x, w), 0), w), matrix)})


def test_a_layer_takes_the_maximum_that_the_one_before_reported(hexrun):
    """A maximum that is measured has a floor of 1e-30, and one that is handed on has none."""
    x, small, large = normal(3, 8), 1e-32 * normal(8, 9), 1e30 * normal(9, 4)
    g = Graph()
    y = g.op("MatMul", g.op("Relu", g.op("MatMul", g.input(x), small)), large)
    inner = np.maximum(matmul(x, small), 0)
    assert largest(inner) < 1e-30
    assert_same_bits(hexrun, g, {y: matmul(inner, large)})


@pytest.mark.parametrize(("x_factor", "w_factor"), [(0, 1), (1, 0), (1e-40, 1)])
def test_tensors_of_zeros_leave_the_bias(hexrun, x_factor, w_factor):
    bias = normal(4)
    x, w = np.float32(x_factor) * normal(1, 5, 1, 1), np.float32(w_factor) * normal(4, 5, 1, 1)
    g = Graph()
    assert_same_bits(hexrun, g, {g.op("Conv", g.input(x), w, bias): bias.reshape(1, 4, 1, 1)})


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_own_sample(hexrun, odd):
    """The scale is infinite. The odd value becomes +32767, and the others 0."""
    g = Graph()
    x, w = np.float32([[odd, 1], [2, 3]]), np.float32([[1, -1], [1, 1]])
    y = g.op("MatMul", g.input(x), w)
    assert_same_bits(hexrun, g, {y: np.float32([[np.inf, -np.inf], matmul(x[1], w)])})


def test_an_activation_alone_is_not_quantised(hexrun):
    x = np.float32([-np.inf, -1, 1e-9, 3e9, np.inf, np.nan])
    g = Graph()
    assert_same_bits(hexrun, g, {g.op("Relu", g.input(x)): np.maximum(x, 0)})


def test_a_residual_that_turns_out_to_broadcast(hexrun):
    x, w, residual = normal(1, 3, 4, 1), normal(5, 3, 1, 1), normal(2, 5, 4, 6)
    g = Graph()
    y = g.op("Relu", g.op("Add", g.op("Conv", g.input(x), w), g.input(residual)))
    assert_same_bits(hexrun, g, {y: np.maximum(conv(x, w) + residual, 0)})


def test_the_rest_falls_to_the_cpu_with_a_reason(hexrun):
    x = normal(2, 4, 4)
    g = Graph()
    options = [*g.save(hexrun, g.op("MatMul", g.input(x), g.input(x))), "--device", "xpu"]
    result = hexrun(*options)
    assert result.stderr.count("runs on the emulator 'xpu:emu'") == 1
    (node,) = hexrun.json("explain", *options)["nodes"]
    assert "xpu:emu declined: the XPU multiplies by one matrix of weights" in node["reason"]
    assert_close(hexrun.outputs(*options)[0], x @ x)


def test_it_conforms(hexrun):
    report = hexrun.json("conform", "--device", "xpu:emu", "--count", 6)
    passed = {row["op"] for row in report["cases"] if row["result"] == "passed"}
    assert {"conv", "conv_transpose", "matmul", "max_pool", "average_pool", "softmax"} <= passed
