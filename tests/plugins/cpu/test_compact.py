"""Weights that stay in 4, 8 or 16 bits: each kernel, the edges of its panels, and shared steps."""

import numpy as np
import pytest

from support.command import assert_close, normal
from support.decoders import Decoder
from support.devices import check, configurations, kernels
from support.microsoft import MicrosoftGraph, codes, packed, per_element

ROWS = [1, 2, 3, 31, 300]


def as_bf16(x):
    return (np.float32(x).view(np.uint32) & 0xFFFF0000).view(np.float32)


def as_f16(x):
    return np.float32(np.float16(x))


def names(hexrun, graph, *outputs):
    return [kernel for kernel, _ in kernels(hexrun, graph, *outputs)]


class Codes:
    """A matrix [k, n] in blocks, as `real` and as a node."""

    def __init__(self, k, n, bits=4, block=32, narrow=as_bf16, has_zeros=False, seed=0):
        blocks = -(-k // block)
        stored = codes(0, 2**bits - 1, n, blocks * block, seed=seed)
        zeros = (
            codes(0, 2**bits - 1, n, blocks) if has_zeros else np.full((n, blocks), 2**bits // 2)
        )
        scales = narrow(normal(n, blocks, seed=seed) / 2**bits)
        self.real = (
            (stored[:, :k] - per_element(zeros, block, k)) * per_element(scales, block, k)
        ).T
        self.operands = [packed(stored, bits).reshape(n, blocks, -1), scales]
        self.operands += [packed(zeros, bits)] if has_zeros else []
        self.attributes = {"K": k, "N": n, "bits": bits, "block_size": block}

    def times(self, g, x, **attributes):
        return g.microsoft("MatMulNBits", x, *self.operands, **self.attributes, **attributes)


def exact_in_int8(rows, k):
    """Each group of 32 is whole multiples of its own power of two, and reaches 127 of them."""
    whole = codes(-127, 127, rows, k)
    whole[:, ::32] = -127
    return np.float32(whole * per_element(2.0 ** codes(-9, -5, rows, -(-k // 32)), 32, k))


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(
    ("k", "n", "bits", "block", "narrow", "has_zeros"),
    [
        (32, 1, 4, 32, as_bf16, False),
        (75, 65, 4, 32, as_f16, True),
        (256, 200, 4, 128, np.float32, False),
        (48, 17, 4, 16, as_bf16, True),
        (100, 131, 8, 32, as_f16, False),
        (192, 47, 8, 64, np.float32, True),
    ],
)
def test_codes_of_each_layout(hexrun, k, n, bits, block, narrow, has_zeros, level):
    g, w = MicrosoftGraph(), Codes(k, n, bits, block, narrow, has_zeros)
    inputs = [exact_in_int8(rows, k) for rows in ROWS]
    check(hexrun, g, {w.times(g, g.input(x), accuracy_level=level): x @ w.real for x in inputs})


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("code", ["least", "greatest"])
def test_the_largest_products_do_not_saturate(hexrun, bits, code):
    g, w = MicrosoftGraph(), Codes(64, 20, bits)
    w.operands = [np.full_like(w.operands[0], 0 if code == "least" else 255), np.ones((20, 2), "f")]
    weight = -(2 ** (bits - 1)) if code == "least" else 2 ** (bits - 1) - 1
    inputs = [np.full((rows, 64), sign * 127, "f") for rows in (1, 7) for sign in (1, -1)]
    expected = {
        w.times(g, g.input(x), accuracy_level=4): x @ np.full((64, 20), weight) for x in inputs
    }
    check(hexrun, g, expected, tolerance=0)


@pytest.mark.parametrize("rows", [1, 9])
def test_rounding_to_int8_costs_half_a_step_of_each_group(hexrun, rows):
    g, w, x = MicrosoftGraph(), Codes(256, 40), normal(rows, 256)
    x[:, 3] = 1000
    y = w.times(g, g.input(x), accuracy_level=4)
    steps = per_element(np.abs(x).reshape(rows, -1, 32).max(2) / 127, 32, 256)
    errors = np.abs(hexrun.outputs(*g.save(hexrun, y))[0] - x @ w.real)
    assert errors.max() > 1e-2
    assert (errors <= steps / 2 @ np.abs(w.real)).all()
    assert names(hexrun, g, y) == ["int8 gemv" if rows == 1 else "int8 block gemm"]


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("rows", [2, 9])
def test_a_nan_reaches_only_its_own_row(hexrun, rows, level):
    g, w, x = MicrosoftGraph(), Codes(96, 20), exact_in_int8(rows, 96)
    x[1, 40] = np.nan
    x[0, 32:64] = 0
    check(hexrun, g, {w.times(g, g.input(x), accuracy_level=level): x @ w.real})


@pytest.mark.parametrize("narrow", [as_bf16, as_f16])
def test_floats_that_fit_16_bits_lose_nothing(hexrun, narrow):
    w, bias = narrow(normal(301, 219)), normal(219)
    w[0, :3] = narrow([2**-24, 65280, -(2**-14)])
    g, expected = MicrosoftGraph(), {}
    for rows in ROWS:
        x, residual = normal(rows, 301), normal(rows, 219)
        x[:, 0] /= 1000
        y = g.op("Relu", g.op("Add", g.op("MatMul", g.input(x), w), bias))
        expected[g.op("Add", y, g.input(residual))] = (
            np.maximum(x @ np.float64(w) + bias, 0) + residual
        )
    check(hexrun, g, expected)
    assert sorted(names(hexrun, g, *expected)) == ["gemm"] * 3 + ["gemv"] * 2


@pytest.mark.parametrize("misfit", [1 + 2**-11, 2**-25, 3 * 2**-25, 65536, 2**-126])
def test_one_weight_that_needs_32_bits_keeps_them(hexrun, misfit):
    w = as_f16(normal(256, 257))
    w[-1, -1] = misfit
    g = MicrosoftGraph()
    y = g.op("MatMul", g.input(np.eye(256, dtype="f")[-1:]), w)
    np.testing.assert_array_equal(hexrun.outputs(*g.save(hexrun, y))[0], w[-1:])


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("gate_is_first", [True, False])
def test_matmuls_of_one_input_share_a_step(hexrun, rows, gate_is_first):
    gate, up, other = (Codes(64, n, seed=seed) for seed, n in enumerate([150, 150, 33]))
    g, x = MicrosoftGraph(), normal(1, rows, 64)
    name = g.input(x)
    side = g.op("Neg", g.op("Add", other.times(g, name), normal(33)))
    made = {w: w.times(g, name) for w in ([gate, up] if gate_is_first else [up, gate])}
    gated = g.op("Mul", g.op("Mul", made[gate], g.op("Sigmoid", made[gate])), made[up])
    silu = x @ gate.real / (1 + np.exp(-x @ gate.real))
    check(hexrun, g, {gated: silu * (x @ up.real), side: -(x @ other.real + normal(33))})
    assert len(names(hexrun, g, gated, side)) == 1
    # A gate that something else reads must be stored.
    check(
        hexrun, g, {gated: silu * (x @ up.real), made[gate]: x @ gate.real, made[up]: x @ up.real}
    )


@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("keeps_mean", [True, False])
@pytest.mark.parametrize("widths", [[70], [33, 8, 150]])
def test_a_norm_joins_the_step_of_the_matmuls_that_read_it(hexrun, rows, keeps_mean, widths):
    g, x, gains, shifts = (
        MicrosoftGraph(23),
        normal(1, rows, 75) + 2,
        normal(75),
        normal(75, seed=1),
    )
    name = g.input(x, fixed=True)
    if keeps_mean:
        norm, centred = g.op("RMSNormalization", name, gains, epsilon=0.5), np.float64(x)
    else:
        norm = g.op("LayerNormalization", name, gains, shifts, epsilon=0.5)
        centred = x - np.float64(x).mean(2, keepdims=True)
    value = centred / np.sqrt(np.mean(centred**2, 2, keepdims=True) + 0.5) * gains
    value += 0 if keeps_mean else shifts
    weights = [Codes(75, n, seed=n) for n in widths]
    expected = {w.times(g, norm): value @ w.real for w in weights}
    check(hexrun, g, expected)
    assert len(names(hexrun, g, *expected)) == 1
    # A norm that something else reads must be stored.
    check(hexrun, g, expected | {norm: value})
    check(hexrun, g, expected | {g.op("Neg", norm): -value})


@pytest.mark.parametrize("rows", [1, 40])
def test_a_fused_norm_is_rounded_to_int8_as_a_stored_one_is(hexrun, rows):
    g, w = MicrosoftGraph(23), Codes(96, 40)
    norm = g.op("RMSNormalization", g.input(normal(rows, 96), fixed=True), normal(96))
    y = w.times(g, norm, accuracy_level=4)
    assert len(names(hexrun, g, y)) == 1
    apart = hexrun.outputs(*g.save(hexrun, y, norm))[0]
    np.testing.assert_array_equal(hexrun.outputs(*g.save(hexrun, y))[0], apart)


@pytest.mark.parametrize("misfit", [None, 0, -1])
def test_a_table_that_fits_16_bits_loses_nothing(hexrun, misfit):
    """The table is read in pieces of 4 MiB, and one number in any of them may need all 32 bits."""
    g, table = MicrosoftGraph(), as_bf16(normal(21001, 101))
    table[5, :4] = [-0.0, np.inf, np.nan, 2.0**-130]
    if misfit is not None:
        table[misfit, misfit] = 1 + 2.0**-20
    rows = np.int64([[0, 5, 10381], [20763, -1, 7]])
    got = hexrun.outputs(*g.save(hexrun, g.op("Gather", table, g.input(rows))))[0]
    assert got.tobytes() == table[rows].tobytes()


def test_a_table_of_16_bits_is_gathered_along_any_axis_in_half_the_memory(hexrun):
    g, table, columns = MicrosoftGraph(), as_bf16(normal(3, 2**20, 4)), np.int32([9, 2**20 - 1])
    y = g.op("Gather", table, g.input(columns), axis=1)
    got = hexrun.outputs(*g.save(hexrun, y), "--memory-limit-mb", "32")[0]
    np.testing.assert_array_equal(got, table[:, columns])


def test_operands_of_any_layout(hexrun):
    g, w, x, other = MicrosoftGraph(), Codes(32, 5), normal(32, 3, 2), normal(2, 4, 5)
    y = w.times(g, g.op("Transpose", g.input(x)))
    y = g.op("Concat", g.op("Add", y, g.input(normal(2, 1, 5))), g.input(other), axis=1)
    check(hexrun, g, {y: np.concatenate([x.T @ w.real + normal(2, 1, 5), other], axis=1)})


def decode_step(hexrun, decoder, *options):
    tokens = np.int64([[3, 1, 4, 1, 5]])
    past = {f"past.0.{kind}": normal(1, 2, 0, decoder.SIZE) for kind in ("key", "value")}
    feeds = hexrun.feed({"tokens": tokens, "seen": np.ones_like(tokens)} | past)
    y = hexrun.outputs("--model", decoder.save(hexrun.folder), *feeds, "--profile", *options)[0]
    return y, decoder(tokens), [row["kernel"] for row in hexrun.report["profile"]]


class WideDecoder(Decoder):
    SIZE = 96


def test_a_decoders_weights_of_32_bits_share_a_step(hexrun):
    for way in configurations():
        y, wanted, steps = decode_step(hexrun, WideDecoder(layers=1), *way)
        assert_close(y, wanted, 1e-4)
    assert steps.count("gemm") == 1


def test_int8_quantises_a_decoder_in_blocks(hexrun):
    y, wanted, steps = decode_step(hexrun, Decoder(layers=1), "--precision", "int8")
    assert steps.count("int8 block gemm") == 1
    assert 1e-4 < np.linalg.norm(y - wanted) / np.linalg.norm(wanted) < 0.02
