"""Products whose elements are narrower than a float: bytes in each kind of word, and halves."""

import numpy as np
import pytest
from onnx import TensorProto

from support import arithmetic
from support.command import assert_close, normal
from support.devices import check, instruction_set
from support.onnx_graph import Graph

PADS = {"pads": [1, 2, 1, 1]}
FILTERS = [
    ((17, 1, 3, 3), PADS),
    ((5, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
    ((33, 12, 1, 1), {}),
    ((70, 41, 3, 2), PADS | {"dilations": [1, 2]}),
    ((20, 136, 3, 3), PADS | {"strides": [2, 1]}),
    ((64, 64, 3, 3), PADS),
    ((36, 4, 3, 3), PADS | {"group": 2}),
    ((51, 8, 3, 3), PADS | {"group": 3}),
]


def seeded(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.RandomState(shape).randint(limits.min, limits.max + 1, shape, dtype)


@pytest.mark.parametrize(("filters", "attributes"), FILTERS)
@pytest.mark.parametrize(
    ("x_zero", "w_zero"),
    [(np.uint8(201), np.int8(0)), (np.int8(-77), np.uint8(128)), (np.uint8(3), np.int8(5))],
)
def test_sums_of_bytes_are_exact(hexrun, filters, attributes, x_zero, w_zero):
    x = seeded(x_zero.dtype, 1, filters[1] * attributes.get("group", 1), 13, 11)
    w = seeded(w_zero.dtype, *filters)
    one = np.float32(1)
    g = Graph()
    operands = (g.op("DequantizeLinear", *o) for o in [(g.input(x), one, x_zero), (w, one, w_zero)])
    y = g.op("Conv", *operands, **attributes)
    sums = arithmetic.conv(x - np.float64(x_zero), w - np.float64(w_zero), **attributes)
    assert np.abs(sums).max() < 2**24
    check(hexrun, g, {y: sums}, tolerance=0)
    assert any("int8" in row for row in profile(hexrun, g, y))


@pytest.mark.parametrize("rows", range(1, 8))
def test_each_height_of_tile_takes_the_largest_bytes(hexrun, rows):
    x = np.where(seeded(np.uint8, rows, 262) > 30, 255, 0).astype(np.uint8)
    w = np.where(seeded(np.uint8, 262, 275) > 30, -128, 127).astype(np.int8)
    g = Graph()
    y = g.op("MatMul", *(g.op("DequantizeLinear", o, np.float32(1)) for o in (g.input(x), w)))
    check(hexrun, g, {y: x.astype(np.float64) @ w}, tolerance=0)


def profile(hexrun, graph, output, *options):
    report = hexrun.json("run", *graph.save(hexrun, output), "--profile", *options)
    return [row["kernel"] for row in report["profile"]]


@pytest.fixture
def in_halves(hexrun):
    """Runs a graph, of which a product must be in fp16."""
    if instruction_set() not in ("dotprod", "i8mm"):
        pytest.skip(f"{instruction_set()} has no fp16")

    def run(graph, output):
        assert "fp16 gemm" in profile(hexrun, graph, output, "--precision", "fp16")
        return hexrun.outputs(*graph.save(hexrun, output), "--precision", "fp16")[0]

    return run


@pytest.mark.parametrize(
    ("filters", "attributes"),
    [((33, 34, 1, 1), {}), ((20, 136, 3, 3), PADS | {"strides": [2, 1]}), *FILTERS[-2:]],
)
def test_a_convolution_in_halves(in_halves, filters, attributes):
    """Sums of up to 260 products of -1, 0 and 1 are exact in fp16."""
    x = np.sign(normal(2, filters[1] * attributes.get("group", 1), 9, 7).round())
    w, bias = np.sign(normal(*filters).round()), normal(filters[0])
    g = Graph()
    y = g.op("Relu", g.op("Conv", g.input(x), w, bias, **attributes))
    assert_close(in_halves(g, y), np.maximum(arithmetic.conv(x, w, bias, **attributes), 0))


@pytest.mark.parametrize("rows", [1, 2, 3, 11])
def test_a_matrix_product_in_halves(in_halves, rows):
    """A run rounds 128 times by up to 2^-11, and errors grow with the root of their count."""
    x, w = normal(rows, 1000), normal(1000, 75)
    g = Graph()
    assert_close(in_halves(g, g.op("MatMul", g.input(x), w)), x @ np.float64(w), 128**0.5 / 2**11)


def test_a_long_sum_of_halves_keeps_growing(in_halves):
    """In fp16 alone, 2048 + 1 is 2048."""
    g = Graph()
    y = g.op("MatMul", g.input(np.ones((6, 70_002), np.float32)), np.ones((70_002, 16), np.float32))
    assert (in_halves(g, y) == 70_002).all()


def test_a_cpu_without_halves_says_so(hexrun):
    g = Graph()
    options = g.save(hexrun, g.op("MatMul", g.input(normal(4, 64)), normal(64, 64)))
    result = hexrun(*options, "--precision", "fp16", "--device-option", "cpu.isa=plain")
    assert "has no fp16, so it computes in fp32" in result.stderr


def test_casts_to_and_from_16_bits_round_to_even(hexrun):
    x = np.float32([[1 + 2**-11, 1 + 3 * 2**-11, 65520, 2**-25], [1 + 2**-8, -0.0, np.nan, np.inf]])
    g = Graph()
    name = g.op("Transpose", g.input(x))
    half, brain = (g.op("Cast", name, to=to) for to in (TensorProto.FLOAT16, TensorProto.BFLOAT16))
    halves = np.float16([[1, 1 + 2**-9, np.inf, 0], [1 + 2**-8, 0, np.nan, np.inf]]).T
    brains = np.float32([[1, 1, 65536, 2**-25], [1, 0, np.nan, np.inf]]).T
    widened = [g.op("Cast", one, to=TensorProto.FLOAT) for one in (half, brain)]
    check(hexrun, g, {half: halves, widened[0]: halves, widened[1]: brains}, tolerance=0)
