"""The RTL against integer arithmetic, bit for bit, under random stalls and initial states."""

from dataclasses import dataclass

import numpy as np
import pytest

from support import arithmetic
from support.onnx_graph import Graph


@dataclass
class Bytes:
    """A dequantised tensor of the graph, and the integers that it must hold."""

    name: str
    whole: np.ndarray
    scale: np.float32
    zero: int

    @property
    def centred(self):
        return self.whole.astype(np.int64) - self.zero

    @property
    def real(self):
        return self.centred.astype(np.float32) * self.scale


def rescaled(sums, scales, biases, output, residual):
    """The output stage's formula, with its constants derived as the manual says."""
    scale, zero = output
    factor = 4096 * scales / np.float64(scale)
    shift = 17 - np.frexp(factor)[1].astype(np.int64)
    multiplier = np.minimum(np.floor(np.ldexp(factor, shift) + 0.5), 2**17 - 1).astype(np.int64)
    offset = np.rint(4096 * (biases / np.float64(scale) + zero + 0.5)).astype(np.int64)
    total = (sums * multiplier >> shift) + offset
    if residual:
        total += residual.centred * round(4096 * float(residual.scale) / float(scale))
    return total >> 12


class Network:
    """Builds a QDQ model and its expected integers together."""

    def __init__(self, seed):
        self.g, self.seed, self.random = Graph(), seed, np.random.RandomState(seed)

    def pick(self, least, greatest, count=None):
        return np.array(self.random.randint(least, greatest + 1, count)).tolist()

    def input(self, *shape, whole=None):
        dtype = [np.int8, np.uint8][self.seed % 2]
        least, greatest = np.iinfo(dtype).min, np.iinfo(dtype).max
        whole = self.random.randint(least, greatest + 1, shape) if whole is None else whole
        scale, zero = np.float32(self.random.uniform(0.01, 0.03)), self.pick(least, greatest)
        name = self.g.op("DequantizeLinear", self.g.input(whole.astype(dtype)), scale, dtype(zero))
        return Bytes(name, whole, scale, zero)

    def weights(self, shape, axis, whole=None):
        whole = self.random.randint(-127, 128, shape) if whole is None else whole
        scales = self.random.uniform(0.001, 0.003, shape[axis]).astype(np.float32)
        zeros = np.zeros(shape[axis], np.int8)
        name = self.g.op("DequantizeLinear", whole.astype(np.int8), scales, zeros, axis=axis)
        return name, whole, scales.astype(np.float64)

    def store(self, name, sums, scales, biases=0.0, residual=None, relu=False):
        """The output's range is a little too narrow, so that some results saturate."""
        sums = sums.astype(np.int64)
        real = sums * scales + biases + (residual.real if residual else 0)
        scale, zero = np.float32(np.abs(real).max() / 150 + 1e-4), self.pick(-40, 40)
        least = zero if relu else -128
        whole = rescaled(sums, scales, biases, (scale, zero), residual).clip(least, 127)
        assert np.abs(whole - (real / scale + zero).clip(least, 127)).max() < 0.54
        name = self.g.op("Add", name, residual.name) if residual else name
        name = self.g.op("Relu", name) if relu else name
        name = self.g.op("QuantizeLinear", name, scale, np.int8(zero))
        return Bytes(self.g.op("DequantizeLinear", name, scale, np.int8(zero)), whole, scale, zero)

    def conv(self, x, outputs, size, residual=None, relu=False, whole=None, **attributes):
        shape = (outputs, x.whole.shape[1] // attributes.get("group", 1), *size)
        w, whole, scales = self.weights(shape, 0, whole)
        bias = self.random.standard_normal(outputs).astype(np.float32)
        sums = arithmetic.conv(x.centred, whole, **attributes)
        scales, biases = (arithmetic.per_channel(v, sums) for v in (scales * x.scale, bias))
        residual = self.input(*sums.shape) if residual is True else residual
        name = self.g.op("Conv", x.name, w, bias, **attributes)
        return self.store(name, sums, scales, biases.astype(np.float64), residual, relu)

    def geometry(self):
        size = self.pick(1, 4, 2)
        pads = [self.pick(0, extent - 1) for extent in size * 2]
        return size, {"strides": self.pick(1, 3, 2), "pads": pads}

    def check(self, hexrun, *results):
        """Returns the kernels that ran."""
        options = self.g.save(hexrun, *(result.name for result in results))
        options += ["--device", "fpga:sim", "--no-fallback", "--profile"]
        got = hexrun.outputs(*options, "--device-option", f"fpga.stalls={self.seed + 1}")
        for one, result in zip(got, results, strict=True):
            np.testing.assert_array_equal(one, result.real)
        kernels = [row["kernel"] for row in hexrun.report["profile"]]
        assert "host: dequantize sums" not in kernels
        return kernels


@pytest.mark.parametrize("seed", range(24))
def test_random_convolutions(hexrun, seed):
    net = Network(seed)
    groups = [1, 1, net.pick(2, 4), net.pick(2, 40)][seed % 4]
    inputs, outputs = (1, net.pick(1, 2)) if seed % 4 == 3 else net.pick(1, 50, 2)
    x = net.input(net.pick(1, 2), groups * inputs, net.pick(7, 16), net.pick(7, 30))
    size, attributes = net.geometry()
    attributes |= {"group": groups, "dilations": net.pick(1, 2, 2)}
    first = net.conv(x, groups * outputs, size, seed % 3 == 0 or None, seed % 5 < 2, **attributes)
    second = net.conv(first, groups * outputs, (3, 3), residual=first, pads=[1] * 4)
    net.check(hexrun, first, second)


@pytest.mark.parametrize(
    ("shape", "outputs", "size", "attributes"),
    [
        ((1, 48, 60, 70), 16, (3, 3), {"pads": [1] * 4}),  # Rows of tiles.
        ((1, 16, 4, 5000), 5, (3, 2), {"strides": [1, 2]}),  # Columns of tiles.
        ((1, 500, 5, 5), 70, (3, 3), {}),  # More weights than their buffer holds.
        ((1, 1808, 3, 3), 16, (3, 3), {}),  # One block's weights fill it.
        ((2, 200, 31, 31), 17, (1, 1), {"strides": [2, 2]}),  # Rows that are not loaded.
        ((1, 20, 50, 50), 16, (3, 3), {"dilations": [20, 20], "pads": [20] * 4}),
        ((1, 16, 2, 2), 16, (1, 1), {"pads": [70] * 4}),  # Tiles of nothing but padding.
        ((2, 3, 40, 40), 20, (7, 7), {"strides": [2, 2], "pads": [3] * 4}),  # By im2col.
        ((2, 20, 300), 20, (5,), {"pads": [2, 1]}),
    ],
)
def test_layers_that_strain_the_buffers(hexrun, shape, outputs, size, attributes):
    net = Network(len(shape) + outputs)
    first = net.conv(net.input(*shape), outputs, size, residual=True, **attributes)
    net.check(hexrun, net.conv(first, 16, [1] * len(size)))


@pytest.mark.parametrize("activation", [-128, 127])
def test_extreme_operands_do_not_mix_in_the_shared_multipliers(hexrun, activation):
    net = Network(0)
    x = net.input(whole=np.full((1, 32, 2, 2), activation))
    signs = np.repeat([1, 1, 1, -1, -1, 1, -1, -1] * 2, 32).reshape(16, 32, 1, 1)
    net.check(hexrun, net.conv(x, 16, (1, 1), whole=127 * signs))


@pytest.mark.parametrize("seed", range(8))
def test_transposed_convolutions(hexrun, seed):
    """Each filter's largest weight is 127/128, so that quantising it gives the integers back."""
    net = Network(seed)
    x = net.input(net.pick(1, 2), net.pick(1, 40), net.pick(4, 9), net.pick(4, 9))
    size, attributes = net.geometry()
    attributes |= {"dilations": net.pick(1, 2, 2), "pads": [p // 2 for p in attributes["pads"]]}
    whole = net.random.randint(-127, 128, (x.whole.shape[1], net.pick(8, 40), *size))
    whole[0, :, 0, 0] = 127
    name = net.g.op("ConvTranspose", x.name, np.float32(whole / 128), **attributes)
    sums = arithmetic.conv_transpose(x.centred, whole, **attributes)
    assert "conv by phases" in net.check(hexrun, net.store(name, sums, np.float64(x.scale) / 128))


@pytest.mark.parametrize("seed", range(8))
def test_poolings(hexrun, seed):
    net = Network(seed)
    x = net.input(net.pick(1, 2), net.pick(1, 40), net.pick(5, 40), net.pick(5, 40))
    size, attributes = net.geometry()
    scale = np.float64(x.scale)
    name = net.g.op("MaxPool", x.name, kernel_shape=size, **attributes)
    largest = net.store(name, arithmetic.pool(np.nanmax, x.centred, size, **attributes), scale)
    name = net.g.op("AveragePool", x.name, kernel_shape=size, count_include_pad=1, **attributes)
    sums = arithmetic.pool(np.sum, x.centred, size, fill=0, **attributes)
    average = net.store(name, sums, scale / np.prod(size))
    sums = x.centred.sum((2, 3), keepdims=True)
    whole = net.store(net.g.op("GlobalAveragePool", x.name), sums, scale / x.whole[0, 0].size)
    net.check(hexrun, largest, average, whole)


@pytest.mark.parametrize("seed", range(4))
def test_a_classifier_stays_on_the_device(hexrun, seed):
    net = Network(seed)
    x = net.conv(net.input(3, 20, 6, 6), 40, (3, 3), relu=True, pads=[1] * 4)
    branch = net.conv(x, 40, (3, 3), pads=[1] * 4)
    x = net.store(branch.name, branch.centred, np.float64(branch.scale), residual=x, relu=True)
    name = net.g.op("Flatten", net.g.op("GlobalAveragePool", x.name))
    x = net.store(name, x.centred.sum((2, 3)), np.float64(x.scale) / 36)
    w, whole, scales = net.weights((40, 21), 1)
    bias = net.random.standard_normal(21).astype(np.float32)
    name = net.g.op("Add", net.g.op("MatMul", x.name, w), bias)
    x = net.store(name, x.centred @ whole, scales * x.scale, bias.astype(np.float64))
    kernels = net.check(hexrun, x)
    between = kernels[kernels.index("host: upload") + 1 : kernels.index("host: download")]
    assert between == ["conv", "conv", "copy", "global average", "matmul"]


@pytest.mark.parametrize(
    ("shape", "size", "groups"),
    [((1, 40000, 1, 2), (1, 1), 1), ((1, 600, 8, 9), (7, 7), 1), ((1, 1000, 7, 7), (7, 7), 2)],
)
def test_a_sum_too_long_for_the_buffers_is_split_exactly(hexrun, shape, size, groups):
    """Every sum is below 2^24, so f32 holds it."""
    random, g = np.random.RandomState(0), Graph()
    x = random.randint(0, 256, shape).astype(np.uint8)
    w = random.randint(-20, 21, (18, shape[1] // groups, *size)).astype(np.int8)
    operands = (
        g.op("DequantizeLinear", g.input(x), np.float32(1), np.uint8(100)),
        g.op("DequantizeLinear", w, np.float32(1), np.int8(0)),
    )
    options = g.save(hexrun, g.op("Conv", *operands, group=groups))
    options += ["--device", "fpga:sim", "--no-fallback", "--device-option", "fpga.stalls=5"]
    (got,) = hexrun.outputs(*options)
    np.testing.assert_array_equal(got, arithmetic.conv(x.astype(int) - 100, w, group=groups))
