"""Fourier transforms and their windows, against NumPy's."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph


def pairs(z):
    return np.stack([z.real, z.imag], -1)


# A short length that is known at load is a matrix product, and any other is a kernel's.
@pytest.mark.parametrize(
    ("length", "fixed"),
    [(3, True), (16, True), (4096, True), (16, False), (31, False), (90, False)],
)
def test_transforms(hexrun, length, fixed):
    both = normal(2, length, 3, 2)
    real, z = both[..., 0], both[..., 0] + 1j * both[..., 1]
    half = pairs(np.fft.rfft(real, axis=1)).astype(np.float32)
    g = Graph(20)
    x, r, h = (g.input(one, fixed=fixed) for one in (both, both[..., :1], half))
    axis, longer, shorter = np.int64(1), np.int64(length + 4), np.int64(length - 1)
    expected = {
        g.op("DFT", x): pairs(np.fft.fft(z, axis=2)),
        g.op("DFT", x, "", axis): pairs(np.fft.fft(z, axis=1)),
        g.op("DFT", r, longer, axis): pairs(np.fft.fft(real, longer, 1)),
        g.op("DFT", x, "", np.int64(-3), inverse=1): pairs(np.fft.ifft(z, axis=1)),
        g.op("DFT", x, shorter, axis, inverse=1): pairs(np.fft.ifft(z, shorter, 1)),
        g.op("DFT", r, "", axis, onesided=1): half,
        g.op("DFT", h, np.int64(length), axis, inverse=1, onesided=1): both[..., :1],
    }
    check(hexrun, g, expected, tuned=False)


def test_before_opset_20_the_axis_is_an_attribute(hexrun):
    x = normal(2, 5, 1, 1)
    g = Graph(17)
    expected = {
        g.op("DFT", g.input(x)): pairs(np.fft.fft(x[..., 0], axis=1)),
        g.op("DFT", g.input(x), axis=2): pairs(x[..., 0]),
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("fixed", [False, True])
def test_short_time_transforms(hexrun, fixed):
    signal, window = normal(2, 21, 1), normal(6)
    frames = np.stack([signal[:, start : start + 6, 0] for start in range(0, 16, 4)], 1)
    g = Graph(17)
    operands = (g.input(signal, fixed=fixed), np.int64(4))
    expected = {
        g.op("STFT", *operands, g.input(window, fixed=fixed)): pairs(np.fft.rfft(frames * window)),
        g.op("STFT", *operands, "", np.int64(6), onesided=0): pairs(np.fft.fft(frames)),
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(hexrun, periodic):
    hann, hamming = np.hanning(9 + periodic)[:9], np.hamming(9 + periodic)[:9]
    g = Graph(17)
    size = g.input(np.array(9))
    expected = {
        g.op("HannWindow", size, periodic=periodic): hann,
        g.op("BlackmanWindow", size, periodic=periodic): np.blackman(9 + periodic)[:9],
        g.op("HammingWindow", size, periodic=periodic): (4 + 42 * hann) / 46,
    }
    check(hexrun, g, expected, tuned=False)
    g = Graph(29)
    y = g.op("HammingWindow", g.input(np.array(9)), periodic=periodic)
    check(hexrun, g, {y: hamming}, tuned=False)
