"""Weights that are quantised in blocks, against products with the same weights as floats."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph, codes, packed, per_element

N = 11


class Weights:
    """A matrix [N, k], in the form that MatMulNBits takes."""

    def __init__(self, bits, block, k, dtype=np.float32):
        blocks = -(-k // block)
        self.codes, self.zeros = (codes(0, 2**bits - 1, N, n) for n in (blocks * block, blocks))
        self.scales = (normal(N, blocks) / 2**bits).astype(dtype)
        self.bytes = packed(self.codes, bits).reshape(N, blocks, -1)
        self.attributes = {"K": k, "N": N, "bits": bits, "block_size": block}
        self.groups = np.arange(k, dtype=np.int32) // block
        self.middle = np.full_like(self.zeros, 2 ** (bits - 1))

    def node(self, g, x, *more, **attributes):
        return g.microsoft(
            "MatMulNBits", x, self.bytes, self.scales, *more, **self.attributes, **attributes
        )

    def product(self, x, zeros, groups=None):
        groups = self.groups if groups is None else groups
        centred = self.codes[:, : len(groups)] - zeros[:, groups].astype(np.float64)
        return x @ (centred * self.scales[:, groups]).T


@pytest.mark.parametrize(("block", "k"), [(16, 48), (32, 75), (128, 40), (64, 256)])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_with_each_kind_of_zero_point(hexrun, bits, block, k):
    g, w, x = MicrosoftGraph(), Weights(bits, block, k), normal(2, 3, k)
    a, real_zeros = g.input(x), np.float32(w.zeros + 0.25)
    expected = {
        w.node(g, a): w.product(x, w.middle),
        w.node(g, a, packed(w.zeros, bits)): w.product(x, w.zeros),
        w.node(g, a, packed(w.zeros, bits).ravel()): w.product(x, w.zeros),
        w.node(g, a, real_zeros): w.product(x, real_zeros),
        w.node(g, g.input(x[0, 0]), "", "", normal(N)): w.product(x[0, 0], w.middle) + normal(N),
    }
    check(hexrun, g, expected)


def test_matmul_with_groups_in_any_order(hexrun):
    g, w, x = MicrosoftGraph(), Weights(4, 16, 48), normal(3, 48)
    a, shuffled = g.input(x), np.random.RandomState(0).permutation(w.groups)
    expected = {
        w.node(g, a, "", w.groups): w.product(x, w.middle),
        w.node(g, a, "", shuffled): w.product(x, w.middle, shuffled),
        w.node(g, a, packed(w.zeros, 4), shuffled): w.product(x, w.zeros, shuffled),
    }
    check(hexrun, g, expected)


@pytest.mark.parametrize("level", range(5))
def test_only_the_last_accuracy_level_may_round_the_input(hexrun, level):
    g, w, x = MicrosoftGraph(), Weights(4, 32, 96), normal(5, 96)
    y = w.node(g, g.input(x), accuracy_level=level)
    check(hexrun, g, {y: w.product(x, w.middle)}, tolerance=0.03 if level == 4 else 1e-5)


def test_matmul_of_halves(hexrun):
    g, w, x = MicrosoftGraph(), Weights(4, 32, 64, np.float16), np.float16(normal(3, 64))
    y = w.node(g, g.input(x), packed(w.zeros, 4))
    check(hexrun, g, {y: w.product(x, w.zeros)}, tuned=False, tolerance=2e-3)


def test_empty_weights_stand_for_zeros(hexrun):
    g, w = MicrosoftGraph(), Weights(4, 16, 32)
    w.bytes = w.bytes[:0]
    y = w.node(g, g.input(normal(3, 32)), "", "", normal(N))
    check(hexrun, g, {y: np.tile(normal(N), (3, 1))}, tuned=False)


# As bitsandbytes defines them.
FP4 = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
NF4 = [-1, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.09105004, 0]
NF4 += [0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.562617, 0.7229568, 1]


@pytest.mark.parametrize(("kind", "table"), [(0, [*FP4, *-FP4]), (1, NF4)])
def test_matmul_with_four_bit_floats(hexrun, kind, table):
    g, x, stored, scales = MicrosoftGraph(), normal(3, 7), codes(0, 15, N * 7 + 1), normal(5)
    weights = (np.take(table, stored[:-1]) * per_element(scales, 16, N * 7)).reshape(N, 7)
    operands = [g.input(x), np.uint8(stored[::2] * 16 + stored[1::2]), scales]
    y = g.microsoft("MatMulBnb4", *operands, K=7, N=N, block_size=16, quant_type=kind)
    check(hexrun, g, {y: x @ weights.T})


IDS = np.int64([[0, 6, -1], [2, 2, -7]])


@pytest.mark.parametrize("width", [32, 40])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_gather_from_bytes(hexrun, bits, width):
    g, blocks = MicrosoftGraph(), -(-width // 16)
    stored, zeros = codes(0, 2**bits - 1, 7, width), codes(0, 2**bits - 1, 7, blocks)
    scales = normal(7, blocks)

    def node(*more):
        operands = [packed(stored, bits), g.input(IDS), scales, *more]
        return g.microsoft("GatherBlockQuantized", *operands, bits=bits, block_size=16)

    steps = per_element(scales, 16, width)
    expected = {
        node(): ((stored - 2 ** (bits - 1)) * steps)[IDS],
        node(packed(zeros, bits)): ((stored - per_element(zeros, 16, width)) * steps)[IDS],
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize(
    ("shape", "gather_axis", "axis"),
    [((7, 48), 0, 1), ((7, 21), 0, 1), ((20, 8), 0, 0), ((3, 7, 18), 1, 2), ((20, 7), -1, 0)],
)
@pytest.mark.parametrize(("kind", "low"), [("int4", -8), ("uint4", 0)])
def test_gather_from_four_bit_integers(hexrun, kind, low, shape, gather_axis, axis):
    blocks = [-(-n // 16) if i == axis else n for i, n in enumerate(shape)]
    stored, zeros, scales = (
        codes(low, low + 15, *shape),
        codes(low, low + 15, *blocks),
        normal(*blocks),
    )
    g = MicrosoftGraph()
    operands = [g.narrow(kind, stored), g.input(np.int32(IDS)), scales]
    attributes = {"block_size": 16, "gather_axis": gather_axis, "quantize_axis": axis}
    expected = {}
    for more, zero in [([], 0 * zeros), ([g.narrow(kind, zeros)], zeros)]:
        centres, steps = (per_element(x, 16, shape[axis], axis) for x in (zero, scales))
        y = g.microsoft("GatherBlockQuantized", *operands, *more, **attributes)
        expected[y] = ((stored - centres) * steps).take(IDS, gather_axis)
    check(hexrun, g, expected, tuned=False)


def test_a_gather_outside_the_table_gives_zeros(hexrun):
    g, stored = MicrosoftGraph(), codes(0, 15, 3, 16)
    operands = [packed(stored, 4), g.input(np.int64([3, 1, -4])), np.ones((3, 1), np.float16)]
    y = g.microsoft("GatherBlockQuantized", *operands, block_size=16)
    check(hexrun, g, {y: np.outer([0, 1, 0], stored[1] - 8)}, tuned=False)


def test_the_table_of_a_gather_stays_packed(hexrun):
    g = MicrosoftGraph()
    operands = [g.narrow("int4", codes(-8, 7, 7, 32)), g.input(IDS), normal(7, 2)]
    options = g.save(hexrun, g.microsoft("GatherBlockQuantized", *operands, block_size=16))
    assert hexrun.json("explain", *options[:2])["nodes"][-1]["op"] == "block_dequantize"
