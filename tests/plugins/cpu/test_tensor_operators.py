"""Operators on whole tensors run on the CPU backend, for each type, and give NumPy's results."""

import numpy as np
import pytest
from onnx import TensorProto

from support import arithmetic
from support.command import normal
from support.devices import check, kernels
from support.onnx_graph import Graph

TYPES = [np.float32, np.float64, np.int32, np.int64]
SHAPE = (5, 37, 43)


def numbers(dtype, shape=SHAPE, seed=0):
    """They are whole and few, so there are many ties."""
    return np.round(normal(*shape, seed=seed) * 9).astype(dtype)


def positions(extent, *shape):
    return np.random.RandomState(0).randint(-extent, extent, shape).astype(np.int64)


@pytest.mark.parametrize("dtype", TYPES)
def test_a_chain_of_elementwise_operators_is_one_step(hexrun, dtype):
    a, b = numbers(dtype), numbers(dtype, (37, 1), seed=1)
    g = Graph()
    x, y = g.input(a, fixed=True), g.input(b, fixed=True)
    chosen = g.op("And", g.op("Less", x, y), g.op("Not", g.op("Equal", x, dtype(-3))))
    picked = g.op("Where", chosen, g.op("Mul", x, y), g.op("Abs", g.op("Sub", x, y)))
    z = g.op("Cast", picked, to=TensorProto.FLOAT16)
    check(hexrun, g, {z: np.where((a < b) & (a != -3), a * b, abs(a - b)).astype(np.float16)})
    assert [kernel for kernel, _ in kernels(hexrun, g, z)] == ["elementwise"]


def test_a_chain_that_is_too_long_for_one_step(hexrun):
    a = normal(*SHAPE)
    g = Graph()
    y, wanted = g.input(a), np.float64(a)
    for seed in range(20):
        term = normal(43, seed=seed)
        y, wanted = g.op("Sin", g.op("Add", y, g.input(term))), np.sin(wanted + term)
    check(hexrun, g, {y: wanted})


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", TYPES)
def test_searches_and_sums_along_an_axis(hexrun, dtype, axis):
    a = numbers(dtype)
    g = Graph()
    x = g.input(a)
    values, indices = g.op("TopK", x, np.int64([4]), axis=axis, outputs=2)
    order = np.argsort(-a, axis, kind="stable").take(range(4), axis)
    last = a.shape[axis] - 1 - np.flip(a, axis).argmin(axis)
    backwards = np.flip(np.flip(a, axis).cumsum(axis), axis) - a
    expected = {
        values: np.take_along_axis(a, order, axis),
        indices: order,
        g.op("ArgMax", x, axis=axis, keepdims=0): a.argmax(axis),
        g.op("ArgMin", x, axis=axis, keepdims=0, select_last_index=1): last,
        g.op("CumSum", x, np.int64(axis)): a.cumsum(axis),
        g.op("CumSum", x, np.int64(axis), reverse=1, exclusive=1): backwards,
        g.op("ReduceSum", x, np.int64([axis]), keepdims=0): a.sum(axis),
        g.op("ReduceMin", x, np.int64([axis]), keepdims=0): a.min(axis),
    }
    check(hexrun, g, expected)


def test_threads_do_not_change_a_cumulative_sum(hexrun):
    """Two threads leave the last column in a strip of its own."""
    g = Graph()
    options = g.save(hexrun, g.op("CumSum", g.input(normal(200, 17)), np.int64(0)))
    one, two = (hexrun.outputs(*options, "--threads", count)[0] for count in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_and_its_logarithm(hexrun, axis):
    a = normal(*SHAPE) * 9
    g = Graph()
    x, wanted = g.input(a), arithmetic.softmax(np.float64(a), axis)
    y, z = g.op("Softmax", x, axis=axis), g.op("LogSoftmax", x, axis=axis)
    check(hexrun, g, {y: wanted, z: np.log(wanted)})


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_gathers_and_scatters(hexrun, dtype):
    a, updates = numbers(dtype), numbers(dtype, (5, 9, 43), seed=1)
    elements, pairs = positions(37, 5, 9, 43), positions(5, 11, 2)
    rows = numbers(dtype, (11, 43), seed=2)
    summed, largest = a.copy(), a.copy()
    np.add.at(summed, (np.arange(5)[:, None, None], elements, np.arange(43)), updates)
    np.maximum.at(largest, tuple(pairs.T), rows)
    g = Graph()
    x, i, j = g.input(a), g.input(elements), g.input(pairs, fixed=True)
    expected = {
        g.op("GatherElements", x, i, axis=1): np.take_along_axis(a, elements, 1),
        g.op("GatherND", x, j): a[tuple(pairs.T)],
        g.op("ScatterElements", x, i, g.input(updates), axis=1, reduction="add"): summed,
        g.op("ScatterND", x, j, g.input(rows), reduction="max"): largest,
        g.op("NonZero", x): np.array(a.nonzero()),
    }
    check(hexrun, g, expected)


@pytest.mark.parametrize("length", [1, 64, 360, 77, 101])
def test_a_fourier_transform(hexrun, length):
    a = normal(19, length, 2)
    spectrum = np.fft.fft(a[..., 0] + 1j * a[..., 1].astype(np.float64))
    g = Graph()
    y = g.op("DFT", g.input(a, fixed=True))
    check(hexrun, g, {y: np.stack([spectrum.real, spectrum.imag], -1)})


def test_sampling_a_plane_gives_its_height_at_each_point(hexrun):
    """Bilinear interpolation is exact on a x + b y, with x and y from -1 to 1."""
    slopes, grid = normal(2, 13), np.tanh(normal(1, 17, 19, 2))
    pixels = np.stack(np.meshgrid(np.linspace(-1, 1, 9), np.linspace(-1, 1, 7)), -1)
    image = np.float32(pixels @ slopes).transpose(2, 0, 1)[None]
    g = Graph()
    y = g.op("GridSample", g.input(image), g.input(grid), align_corners=1)
    check(hexrun, g, {y: (grid @ slopes).transpose(0, 3, 1, 2)})


def test_a_matmul_of_doubles_keeps_their_precision(hexrun):
    a, b = np.float64(normal(2, 31, 67)) / 3, np.float64(normal(67, 29)) / 3
    g = Graph()
    check(hexrun, g, {g.op("MatMul", g.input(a), b): a @ b}, tolerance=1e-13)
